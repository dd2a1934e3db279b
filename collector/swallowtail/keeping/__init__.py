"""Data that lasts: retention, the archive, backups, exports and users' SQL."""
