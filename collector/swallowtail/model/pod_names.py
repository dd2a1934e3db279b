"""Finds the workload in a pod's name, by the way in which each controller names its pods."""

import re
from typing import NamedTuple

_DRAWN = "[bcdfghjklmnpqrstvwxz2456789]"  # Kubernetes makes up names from these characters
_SUFFIX = f"{_DRAWN}{{5}}"
# A Deployment's hash of its template. Without a digit it must not be able to pass for a word.
_HASH = rf"(?=[a-z]*\d)(?:{_DRAWN}{{6,10}}|[0-9a-f]{{8,10}})|[bcdf]{{6,10}}"
_SCHEDULE = r"\d{8,10}"  # a CronJob's, in minutes or seconds since 1970
_INDEX = r"\d{1,5}"  # of an indexed Job's pod

_LONGEST = 63  # a name that would be longer loses the end of what stands before its suffix
_CUT = re.compile(rf"(?P<workload>.+?)(?:-{_SCHEDULE}-\d*|-{_DRAWN}*|-\d+)?-?{_SUFFIX}")
_OF_TWO_CONTROLLERS = re.compile(
    rf"(?P<workload>.+?)-(?:{_SCHEDULE}(?:-{_INDEX})?|{_HASH})-[a-z0-9]{{5}}"
)
_GENERATED = re.compile(rf"(?P<workload>.+?)(?:-{_INDEX})?-{_SUFFIX}")
_NUMBERED = re.compile(r"(?P<workload>.+)-\d+")
# Only a Deployment's and a CronJob's pods have names that no machine would be given.
_UNMISTAKABLE = re.compile(
    rf"[a-z0-9][a-z0-9.-]*-(?:{_DRAWN}{{8,10}}|{_SCHEDULE}(?:-{_INDEX})?)-{_SUFFIX}"
    rf"|[a-z0-9][a-z0-9.-]{{46,56}}-{_DRAWN}{{5,15}}(?<=^.{{{_LONGEST}}})"
)


class Workload(NamedTuple):
    name: str
    keeps_names: bool  # a pod's replacement has the same name, and usually the same disk


def workload_of(pod: str, node: str | None = None) -> Workload:
    """Return the workload that a pod is a replica of. A pod with no controller is its own."""
    static = node and _before_node(pod, node)
    if static:
        return Workload(static, keeps_names=True)
    generated = _OF_TWO_CONTROLLERS.fullmatch(pod) or _GENERATED.fullmatch(pod)
    if len(pod) == _LONGEST and pod[-6] != "-":
        generated = _CUT.fullmatch(pod)
    if generated:
        return Workload(generated["workload"], keeps_names=False)
    numbered = _NUMBERED.fullmatch(pod)  # a StatefulSet's
    return Workload(numbered["workload"] if numbered else pod, keeps_names=True)


def _before_node(pod: str, node: str) -> str | None:
    """Return "etcd" for the static pod "etcd-node-1" on the node "node-1"."""
    short_name = node.lower().partition(".")[0]
    workload, _, domain = pod.rpartition(f"-{short_name}")
    return workload if domain[:1] in ("", ".") else None


def is_surely_a_pod(host: str) -> bool:
    """Return whether a host's name alone shows that it is a pod's."""
    return len(host) <= _LONGEST and _UNMISTAKABLE.fullmatch(host) is not None
