"""Delivery: the outbox, the wording of messages, and one file for each type of receiver."""
