"""What a shipper must know to classify as the collector would, and nothing more."""

import hashlib
from typing import Any

import msgspec

from swallowtail.classify import redaction
from swallowtail.config import Config
from swallowtail.config.registry import Registry
from swallowtail.config.settings import Settings

PATH = "/ship/v1/briefing"
HEADER = "Swallowtail-Briefing"  # its digest, on each answer, so that a change is noticed

_SETTINGS = {"parsing", "redaction", "signatures"}
_REGISTRY = {
    "tags": {"__all__": {"domain", "failure", "match"}},
    "domains": {"__all__": {"loud", "aliases"}},
}


def write(config: Config) -> bytes:
    settings = config.settings.model_dump(mode="json", include=_SETTINGS)
    registry = config.registry.model_dump(mode="json", include=_REGISTRY, exclude_unset=True)
    for tag, entry in config.registry.tags.items():
        # `match` alone would claim too much. The collector applies both when a failure arrives.
        if entry.match_error:
            registry["tags"][tag].pop("match", None)
    return msgspec.json.encode({"settings": settings, "registry": registry})


def read(briefing: bytes) -> Config:
    """Raises `ValueError` if it is not one that this version understands."""
    parts = msgspec.json.decode(briefing, type=dict[str, dict[str, Any]])
    if not {"settings", "registry"} <= parts.keys():
        raise ValueError("it is incomplete")
    settings = {key: value for key, value in parts["settings"].items() if key in _SETTINGS}
    registry = Registry.model_validate(parts["registry"])
    if mistake := next(registry.mistakes(), None):
        raise ValueError(mistake)
    return Config(Settings.model_validate(settings), registry)


def digest(content: bytes) -> str:
    return hashlib.blake2b(content, digest_size=8).hexdigest()


def redaction_of(config: Config) -> str:
    """Events that were redacted under the same rules and settings need not be redacted again."""
    return digest(f"{redaction.VERSION} {config.settings.redaction.model_dump_json()}".encode())
