"""Two collectors that stand in for each other: their link, and what each knows of the other."""
