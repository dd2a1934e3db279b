"""Bytes to records: sieve, unwrap, join fragments, join tracebacks, read the format."""
