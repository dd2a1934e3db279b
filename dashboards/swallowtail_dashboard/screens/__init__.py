"""One module for each page. Its template has the same name."""
