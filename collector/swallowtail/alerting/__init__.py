"""The rules and the life cycle of alerts. Pure: state, events and `now` in, verdicts out."""
