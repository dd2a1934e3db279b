"""`swallowtail ship`: follows a host's logs, and sends their events to a collector.

It runs on every host, so it imports neither the store nor the server.
"""
