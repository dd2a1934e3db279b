"""Where bytes come from: followed files, streams and the journal."""
