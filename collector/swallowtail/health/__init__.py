"""One verdict for each source and one for the whole, for `status`, the pages and the rules."""
