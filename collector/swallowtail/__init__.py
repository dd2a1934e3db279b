"""Swallowtail turns swallowed exceptions into telemetry.

The public surface is listed in docs/reference.md. Every submodule is internal.
"""

__version__ = "0.1.0"
