"""Decides what a record is: its tag, whether it failed, and whether it shows corruption."""
