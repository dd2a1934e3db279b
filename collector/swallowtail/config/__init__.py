"""`swallowtail.toml` and the tag registry: their shapes, their loading and their reloading."""

from swallowtail.config.load import Config, ConfigFiles

__all__ = ["Config", "ConfigFiles"]
