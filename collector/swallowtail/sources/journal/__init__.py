"""The systemd journal as a source: this machine's, or a directory of any hosts' files."""
