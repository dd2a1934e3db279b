"""Who tells of an alert in a pair. Like the other decisions, these do no input or output."""
