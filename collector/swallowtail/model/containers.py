"""Says which container a record comes from, and which of its names outlast a replacement.

Alerts, specimens and trends all go by an event's host. A pod's name changes with each rollout, and
so may its node. So the host of a pod's event is its workload, and the pod and the node are fields
of their own.
"""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from msgspec import Struct

from swallowtail.model.pod_names import is_surely_a_pod, workload_of

LONGEST_NAME = 253  # Kubernetes's own limit
SHORT_ID = 12  # digits of a container's id that are its host name

_ID = re.compile(r"(?=\d*[a-f])(?=[a-f]*\d)[0-9a-f]{12}|[0-9a-f]{64}")
_OF_KUBERNETES = re.compile(r"k8s_(?P<name>[^_]+)_(?P<pod>[^_]+)_(?P<namespace>[^_]+)_[^_]+_\d+")
_SWARM_TASK = re.compile(r"(?P<service>.+?)\.(?:\d+|[a-z0-9]{25})\.[a-z0-9]{12,25}")
_REPLICA = re.compile(r"(?P<service>.+?)(?:[-_]\d{1,3}|[-_]run[-_][0-9a-f]{12})")
# Docker and Podman call a container that was given no name by one of these and a surname.
_MOODS = """
admiring adoring affectionate agitated amazing angry awesome beautiful blissful bold boring brave
busy charming clever compassionate competent condescending confident cool cranky crazy dazzling
determined distracted dreamy eager ecstatic elastic elated elegant eloquent epic exciting fervent
festive flamboyant focused friendly frosty funny gallant gifted goofy gracious great happy hardcore
heuristic hopeful hungry infallible inspiring intelligent interesting jolly jovial keen kind
laughing loving lucid magical modest musing mystifying naughty nervous nice nifty nostalgic
objective optimistic peaceful pedantic pensive practical priceless quirky quizzical recursing
relaxed reverent romantic sad serene sharp silly sleepy stoic strange stupefied suspicious sweet
tender thirsty trusting unruffled upbeat vibrant vigilant vigorous wizardly wonderful xenodochial
youthful zealous zen
"""
_MADE_UP = re.compile(rf"(?:{'|'.join(_MOODS.split())})_[a-z]+\d?")


class Container(Struct, frozen=True, kw_only=True, cache_hash=True):
    """What is known of one container."""

    service: str | None = None  # the same for all replicas
    host: str | None = None  # the same for its replacement; None if that is its machine
    namespace: str | None = None
    pod: str | None = None
    name: str | None = None
    node: str | None = None  # its machine, if that is not known to be the one that reads it


class Placement(NamedTuple):
    """The fields of an event that say where it happened."""

    host: str
    namespace: str | None = None
    pod: str | None = None
    container: str | None = None
    node: str | None = None


CONTAINER_FIELDS = Placement._fields[1:]


@lru_cache(maxsize=4096)
def in_pod(
    pod: str,
    *,
    namespace: str | None = None,
    name: str | None = None,
    node: str | None = None,
    workload: str | None = None,
) -> Container:
    """Return a container of a pod. Unless its `workload` is given, the pod's name tells it."""
    pod = pod[:LONGEST_NAME]
    by_name = workload_of(pod, node)
    service = workload or by_name.name
    host = pod if by_name.keeps_names else by_name.name
    if namespace:
        host = f"{namespace}/{host}"
    return Container(service=service, host=host, namespace=namespace, pod=pod, name=name, node=node)


@lru_cache(maxsize=4096)
def named(name: str, *, image: str | None = None, node: str | None = None) -> Container:
    """Return the container to which Docker or Podman has given this name."""
    name = name.removeprefix("/")[:LONGEST_NAME]
    of_pod = _OF_KUBERNETES.fullmatch(name)
    if of_pod:
        return in_pod(of_pod["pod"], namespace=of_pod["namespace"], name=of_pod["name"], node=node)
    task = _SWARM_TASK.fullmatch(name)
    if task:
        return Container(service=task["service"], host=task["service"], name=name, node=node)
    service = name
    replica = _REPLICA.fullmatch(name)
    if replica:
        service = replica["service"]
    elif image and _MADE_UP.fullmatch(name):
        service = _image_name(image) or name
    return Container(service=service, name=name, node=node)


def labelled(
    name: str, labels: Mapping[str, str], *, image: str | None = None, node: str | None = None
) -> Container:
    """Return a container of Docker or Podman, by the labels of what started it or by its name."""
    name = name.removeprefix("/")
    pod = labels.get("io.kubernetes.pod.name")
    if pod:
        namespace = labels.get("io.kubernetes.pod.namespace")
        in_its_pod = labels.get("io.kubernetes.container.name")
        return in_pod(pod, namespace=namespace, name=in_its_pod, node=node)
    service = labels.get("com.docker.swarm.service.name")
    if service:
        stack = labels.get("com.docker.stack.namespace")
        return Container(service=service, host=service, namespace=stack, name=name, node=node)
    service = labels.get("com.docker.compose.service")
    if service:
        project = labels.get("com.docker.compose.project")
        return Container(service=service, namespace=project, name=name, node=node)
    return named(name, image=image, node=node)


def _image_name(image: str) -> str | None:
    """Return "shop" for "registry.example.com:5000/team/shop:1.2", and None for a bare digest."""
    name = image.partition("@")[0].rpartition("/")[2].partition(":")[0]
    if name == "sha256" or is_container_id(name):
        return None
    return name


def is_container_id(text: str) -> bool:
    return _ID.fullmatch(text) is not None


def behind_host(host: str) -> Container | None:
    """Return the container whose host name this is, if the name alone shows that it is one."""
    if is_container_id(host):
        return Container(name=host[:SHORT_ID])
    if is_surely_a_pod(host):
        return in_pod(host)
    return None


def is_containers_feed(feed: str) -> bool:
    """Return whether an OTLP sender is named after a single container, and so will not return."""
    kind, _, host = feed.partition(":")
    return kind == "otlp" and behind_host(host) is not None


def is_own_name(container: Container, host: str) -> bool:
    """Return whether a program in the container could have got this as its own host name."""
    if is_container_id(host):
        return True
    pod = container.pod
    # A host name has 63 characters at most, and may be followed by the cluster's domain.
    return bool(pod) and (host == pod or host.partition(".")[0] == str(pod)[:63].rstrip("-"))


def place(container: Container | None, own_host: str | None, machine: str) -> Placement:
    """Return where a record was written, given the host that it names and the reader's."""
    if container is None and own_host:
        container = behind_host(own_host)
    if container is None:
        return Placement(own_host or machine)
    node = container.node or machine
    host = container.host or node
    # A record may be about another host, as those of a syslog server in a container are.
    if own_host and own_host != node and not is_own_name(container, own_host):
        host = own_host
    return Placement(host, container.namespace, container.pod, container.name, node)
