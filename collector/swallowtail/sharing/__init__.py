"""Brings people's actions to both collectors of a pair.

    recording  ->  log  ->  exchange  ->  inbox  ->  alert_actions, issue_actions, silences

`standing` tells a store that is new, or has gone back in time, how everything stands.
"""
