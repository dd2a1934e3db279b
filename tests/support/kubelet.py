"""A folder that is written as a kubelet and containerd write /var/log."""

import gzip
import random
import shutil
import uuid
from datetime import UTC, datetime, timedelta

_ALPHABET = "bcdfghjklmnpqrstvwxz2456789"
_LONGEST_LINE = 16 << 10  # bytes; a longer one is written in parts
_FILES_KEPT = 5


def template_hash(rng):
    """A Deployment's: each decimal digit of a 32-bit number picks a character."""
    number = str(rng.randrange(10**7, 2**32))
    return "".join(_ALPHABET[ord(digit) % len(_ALPHABET)] for digit in number)


def generated_name(base, rng):
    return base[:58] + "".join(rng.choices(_ALPHABET, k=5))


def cri_lines(text, time, pipe="stdout"):
    stamp = time.strftime("%Y-%m-%dT%H:%M:%S.%f000Z")
    written = []
    for line in text.splitlines():
        while len(line) > _LONGEST_LINE:
            written.append(f"{stamp} {pipe} P {line[:_LONGEST_LINE]}\n")
            line = line[_LONGEST_LINE:]
        written.append(f"{stamp} {pipe} F {line}\n")
    return "".join(written)


class Node:
    def __init__(self, folder, clock=lambda: datetime.now(UTC), seed=1):
        self.pods, self.links = folder / "pods", folder / "containers"
        self.pods.mkdir(parents=True)
        self.links.mkdir()
        self.clock = clock
        self.rng = random.Random(seed)

    def start(self, pod, namespace="prod", container="web"):
        return Pod(self, namespace, pod, container)


class Pod:
    """A pod with one container."""

    def __init__(self, node, namespace, name, container):
        self.node, self.namespace, self.name, self.container = node, namespace, name, container
        uid = uuid.UUID(int=node.rng.getrandbits(128))
        self.folder = node.pods / f"{namespace}_{name}_{uid}"
        (self.folder / container).mkdir(parents=True)
        self._restarts = 0
        self._rotated_at = datetime.min.replace(tzinfo=UTC)
        self._begin()

    def _begin(self):
        self.log = self.folder / self.container / f"{self._restarts}.log"
        self.log.touch()
        id = f"{self.node.rng.getrandbits(256):064x}"
        self._link = self.node.links / f"{self.name}_{self.namespace}_{self.container}-{id}.log"
        self._link.symlink_to(self.log)

    def write(self, text, pipe="stdout"):
        with self.log.open("a") as log:
            log.write(cri_lines(text, self.node.clock(), pipe))

    def rotate(self):
        """Drop the oldest files, pack the one that was rotated before, and then rename the log."""
        older = sorted(self.log.parent.glob(f"{self.log.name}.*"))
        while len(older) > _FILES_KEPT - 2:
            older.pop(0).unlink()
        for plain in (each for each in older if each.suffix != ".gz"):
            packing = plain.with_name(f"{plain.name}.tmp")
            packing.write_bytes(gzip.compress(plain.read_bytes(), 1))
            packing.rename(f"{plain}.gz")
            plain.unlink()
        self._rotated_at = max(self.node.clock(), self._rotated_at + timedelta(seconds=1))
        self.log.rename(f"{self.log}.{self._rotated_at:%Y%m%d-%H%M%S}")
        self.log.touch()

    def restart(self):
        """Start the container again. Only the logs of the run before are kept."""
        for old in self.log.parent.glob(f"{self._restarts - 1}.log*"):
            old.unlink()
        self._link.unlink()
        self._restarts += 1
        self._begin()

    def delete(self):
        self._link.unlink()
        shutil.rmtree(self.folder)
