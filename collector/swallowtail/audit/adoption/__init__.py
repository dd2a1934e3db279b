"""Fills the registry: starter files, imported tables, and drafts from source and production."""
