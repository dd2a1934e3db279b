"""Recognises the paths at which a kubelet and Docker keep containers' logs."""

import os
import re
from functools import lru_cache

from swallowtail.model.containers import Container, in_pod
from swallowtail.model.pod_names import workload_of

# It ends the id of the ledger in which the logs of a source's removed containers are counted.
REMOVED = " (removed containers)"

_NAME = r"[a-z0-9][a-z0-9.-]*"
_POD_FOLDER = rf"(?P<namespace>{_NAME})_(?P<pod>{_NAME})_(?P<uid>[0-9a-z-]*\d[0-9a-z-]*)"
_IN_POD_FOLDER = re.compile(rf"(?P<root>.*)/{_POD_FOLDER}/(?P<name>{_NAME})/\d+\.log")
_LINK = re.compile(
    rf"(?P<root>.*)/(?P<pod>{_NAME})_(?P<namespace>{_NAME})_(?P<name>{_NAME})-[0-9a-f]{{64}}\.log"
)
_OF_DOCKER = re.compile(r"(?P<root>.*?)(?:/[0-9a-f]{12,64})?/(?P<id>[0-9a-f]{12,64})-json\.log")
_HALF_PACKED = re.compile(r"\d+\.log\.\d{8}-\d{6}\.tmp")
_STATIC_UID = re.compile(r"[0-9a-f]{32}")  # a hash of its manifest, where others have a UUID


@lru_cache(maxsize=8192)
def _match(live_path: str) -> re.Match[str] | None:
    if not live_path.endswith(".log"):
        return None
    matches = (each.fullmatch(live_path) for each in (_IN_POD_FOLDER, _LINK, _OF_DOCKER))
    return next(filter(None, matches), None)


def is_container_log(log: str) -> bool:
    """Return whether a log, given by its ledger's id, ends for good when its container does."""
    return _match(log) is not None


def is_pod_log(log: str) -> bool:
    found = _match(log)
    return found is not None and found.re is not _OF_DOCKER


def root_of(live_path: str) -> str | None:
    """Return the folder that holds the logs of all containers, such as /var/log/pods."""
    found = _match(live_path)
    return found["root"] if found else None


def docker_id(live_path: str) -> str | None:
    """Return the id of the Docker container whose log this is, if it is one's."""
    found = _match(live_path)
    return found["id"] if found and found.re is _OF_DOCKER else None


def pod_container(live_path: str, node: str | None = None) -> Container | None:
    """Return the container that a kubelet's path names."""
    found = _match(live_path)
    if found is None or found.re is _OF_DOCKER:
        return None
    pod, name = found["pod"], found["name"]
    workload = None
    is_static = _STATIC_UID.fullmatch(found.groupdict().get("uid", ""))
    if is_static and pod.startswith(f"{name}-") and workload_of(pod).keeps_names:
        workload = name  # what follows is its node, which may be known here by another name
    return in_pod(pod, namespace=found["namespace"], name=name, node=node, workload=workload)


def is_half_packed(path: str) -> bool:
    """Return whether this is the file in which a kubelet is packing a rotated log."""
    return _HALF_PACKED.fullmatch(os.path.basename(path)) is not None
