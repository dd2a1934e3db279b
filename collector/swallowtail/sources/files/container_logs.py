"""Finds out which container a log file is of, from its path or from Docker's notes beside it."""

import os
from pathlib import Path

import msgspec
from msgspec import Struct, field

from swallowtail.model import container_paths, containers
from swallowtail.model.containers import SHORT_ID, Container

_LARGEST_NOTES = 4 << 20


class _DockerConfig(Struct, rename="pascal"):
    image: str | None = None
    labels: dict[str, str] | None = None


class _DockerNotes(Struct, rename="pascal"):
    """What matters of config.v2.json. Its environment, which holds secrets, is never decoded."""

    name: str
    config: _DockerConfig = field(default_factory=_DockerConfig)


class ContainerOfLog:
    """Remember one log's container, since its notes are deleted before its last lines are read."""

    def __init__(self) -> None:
        self._known: Container | None = None

    def find(self, live_path: str, node: str) -> Container | None:
        """Return the container, or None if the log is no container's."""
        if self._known:
            return self._known
        id = container_paths.docker_id(live_path)
        if id is None:
            self._known = container_paths.pod_container(live_path, node)
            return self._known
        self._known = _from_docker_notes(os.path.dirname(live_path), node)
        return self._known or Container(service=id[:SHORT_ID], name=id[:SHORT_ID])


def _from_docker_notes(folder: str, node: str) -> Container | None:
    try:
        with Path(folder, "config.v2.json").open(encoding="utf-8-sig") as file:
            notes = msgspec.json.decode(file.read(_LARGEST_NOTES), type=_DockerNotes)
    except (OSError, ValueError):  # domain: info - its id names it, and the next read tries again
        return None
    if not notes.name.strip("/"):
        return None
    config = notes.config
    return containers.labelled(notes.name, config.labels or {}, image=config.image, node=node)
