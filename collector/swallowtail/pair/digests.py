"""Digests by which the two collectors see whether they would tell of the same things.

They are of what the files say, without comments, order or defaults. So a release that adds a key
gives the same digest as the one before it.
"""

import hashlib
import json

from pydantic import BaseModel

from swallowtail.config import Config

_ROUTING = {"rules", "custom_rules", "owners", "notifications", "signatures"}


def registry_digest(config: Config) -> str:
    return _digest(_written(config.registry))


def routing_digest(config: Config) -> str:
    """Return a digest of the rules and of who hears. Receivers' addresses may differ."""
    written = _written(config.settings, only=_ROUTING)
    return _digest([written, sorted(config.settings.receivers)])


def _written(model: BaseModel, only: set[str] | None = None) -> object:
    return model.model_dump(include=only, exclude_defaults=True, warnings=False)


def _plain(value: object) -> object:
    if isinstance(value, set | frozenset):  # whose order differs from process to process
        return sorted(map(str, value))
    return str(value)


def _digest(value: object) -> str:
    text = json.dumps(value, sort_keys=True, default=_plain)
    return hashlib.sha256(text.encode()).hexdigest()[:16]
