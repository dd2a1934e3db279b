"""Reads exports of spans, of which only the few that hold an exception are decoded."""
