"""Finds the container that an OTLP resource describes, by OpenTelemetry's attributes for one."""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from swallowtail.model import containers
from swallowtail.model.containers import LONGEST_NAME, SHORT_ID, Container
from swallowtail.model.pod_names import is_surely_a_pod, workload_of

# The controllers whose own names last. A Job's may hold the time of its run, so it is not here.
_WORKLOAD_KEYS = (
    "k8s.deployment.name",
    "k8s.statefulset.name",
    "k8s.daemonset.name",
    "k8s.cronjob.name",
)
_KEYS = (
    *_WORKLOAD_KEYS,
    *("k8s.namespace.name", "k8s.pod.name", "k8s.pod.uid", "k8s.container.name", "k8s.node.name"),
    *("container.id", "container.name", "container.image.name", "host.name"),
)
# These tell one replica from the others.
INSTANCE_KEYS = ("k8s.namespace.name", "k8s.pod.name", "k8s.pod.uid", "container.id")


def container_of(attributes: Mapping[str, Any], service: str | None) -> Container | None:
    """Return the resource's container, if it is one. `service` is its `service.name`."""
    said = {key: attributes.get(key) for key in _KEYS}
    names = {key: text[:LONGEST_NAME] for key, text in said.items() if text and type(text) is str}
    return _in_kubernetes(names, service) or _outside_kubernetes(names, service)


def _in_kubernetes(names: dict[str, str], service: str | None) -> Container | None:
    host = names.get("host.name")
    node = names.get("k8s.node.name")
    namespace = names.get("k8s.namespace.name")
    name = names.get("k8s.container.name") or names.get("container.name")
    workload = next((names[key] for key in _WORKLOAD_KEYS if key in names), None)
    pod = names.get("k8s.pod.name")
    if not pod and host and host != node and _is_pods_host(host, names, workload):
        pod = host
    if pod:
        container = containers.in_pod(pod, namespace=namespace, name=name, workload=workload)
        if host and not containers.is_own_name(container, host):
            node = node or host  # an agent on the node has filled it in
        return containers.in_pod(pod, namespace=namespace, name=name, node=node, workload=workload)
    workload = workload or (namespace and service)
    if not workload:
        return None
    stable = f"{namespace}/{workload}" if namespace else workload
    return Container(
        service=workload, host=stable, namespace=namespace, name=name, node=node or host
    )


def _is_pods_host(host: str, names: dict[str, str], workload: str | None) -> bool:
    """Return whether `host.name` is the pod's own, as it is where the SDK has filled it in."""
    if is_surely_a_pod(host):
        return True
    if workload:
        return host.startswith(f"{workload}-")
    by_name = workload_of(host)
    if "k8s.namespace.name" in names or "k8s.pod.uid" in names:
        return by_name.name != host
    return "container.id" in names and not by_name.keeps_names


def _outside_kubernetes(names: dict[str, str], service: str | None) -> Container | None:
    host = names.get("host.name", "")
    id = host if containers.is_container_id(host) else names.get("container.id")
    if "container.name" in names:
        image = names.get("container.image.name")
        container = containers.named(names["container.name"], image=image)
    elif id:
        container = Container(name=id[:SHORT_ID])
    else:
        return None
    if host and host != id:
        return replace(container, node=host)
    # Its machine is not known, and its address changes when it is replaced.
    return replace(container, host=container.host or service or container.service)
