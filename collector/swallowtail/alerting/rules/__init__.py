"""One file for each rule, or for rules that share their evidence."""
