"""The key in the ref of a pair's alert. `alerts/pair_refs.py` says what it is for."""

import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

STORE_DIGITS = 4
_DIGESTS = 16**5
_KEY = re.compile(r"([0-9a-f]{4})([0-9a-f]{5})([0-9a-f]{1,13})")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class PairKey(NamedTuple):
    """A key, taken apart."""

    store: str
    digest: int
    through: int  # in milliseconds

    @classmethod
    def of(cls, store: str, digest: int, through: datetime) -> "PairKey":
        return cls(store[:STORE_DIGITS], digest % _DIGESTS, milliseconds(through))

    @classmethod
    def parse(cls, key: str) -> "PairKey | None":
        """Return None for a lone collector's key."""
        found = _KEY.fullmatch(key.lower())
        return cls(found[1], int(found[2], 16), int(found[3], 16)) if found else None

    def __str__(self) -> str:
        return f"{self.store}{self.digest:05x}{self.through:x}"

    def is_of(self, store: str) -> bool:
        return store.startswith(self.store)

    def reaches(self, moment: datetime) -> bool:
        return milliseconds(moment) <= self.through


def milliseconds(moment: datetime) -> int:
    return max((moment - _EPOCH) // timedelta(milliseconds=1), 0)


def digest_of_all(digests: Iterable[int]) -> int:
    """Return the digest of several alerts, whatever their order."""
    return sum(digests) % _DIGESTS


def joint_ref(lead: str, refs: Sequence[str]) -> str:
    """Return the ref that stands for all of an incident's `refs`, under the id of its `lead`."""
    id, key, _ = lead.rsplit("-", 2)
    parts = [ref.rsplit("-", 2) for ref in refs]
    newest = max(int(version) for _, _, version in parts)
    keys = [each for _, text, _ in parts if (each := PairKey.parse(text))]
    own = PairKey.parse(key)
    if own:
        digest = digest_of_all(each.digest for each in keys)
        key = str(PairKey(own.store, digest, max(each.through for each in keys)))
    return f"{id}-{key}-{newest}"
