"""Swallowtail turns swallowed exceptions into telemetry.

The public surface is listed in docs/reference.md. Every submodule is internal. Applications import
this package for `swallow`, so it imports only the standard library.
"""

from swallowtail.guard import swallow

__all__ = ["swallow"]
__version__ = "0.1.0"
