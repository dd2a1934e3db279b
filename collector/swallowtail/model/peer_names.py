"""The peer's ids for things that have another id here, or that have not arrived yet."""

from collections.abc import Iterable

from swallowtail.model.peer_actions import PeerName
from swallowtail.model.shared_ids import is_shared
from swallowtail.model.tracked_table import TrackedTable


class PeerNames(TrackedTable[PeerName]):
    """Holds them by the peer's id, and finds those that are numbers by their shared ids."""

    def __init__(self, rows: Iterable[PeerName] = ()) -> None:
        super().__init__(rows)
        self._numbers: dict[str, str] = {}
        for name in self:
            self._file(name)

    def put(self, row: PeerName) -> PeerName:
        self._file(row)
        return super().put(row)

    def number_for(self, shared_id: str) -> str | None:
        """Return the id, such as I7, that the peer gave this thing before it was one of a pair."""
        name = self.get(self._numbers.get(shared_id))
        if name and name.subject.id == shared_id:
            return name.id
        return None

    def _file(self, name: PeerName) -> None:
        if name.id == name.subject.name and not is_shared(name.id):
            self._numbers[name.subject.id] = name.id
