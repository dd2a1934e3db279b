"""Answers the store's queries from the shared archive, on DuckDB or on Spark."""
