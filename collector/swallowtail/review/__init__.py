"""`report` and `compare`: reasoning over evidence that the service has gathered, and its layout."""
