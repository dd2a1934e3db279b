"""A store's card tells readers of the archive whose store it is, how fresh, and who its peer is."""

from collections.abc import Iterable
from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct, json

from swallowtail.model.answers.archive import Regression
from swallowtail.storage.archive.destinations import ArchiveDestination

_StoreName = Annotated[str, Meta(pattern=r"^[0-9a-f]+\Z")]


class Card(Struct, frozen=True, kw_only=True):
    """The names of the fields are stored."""

    store: _StoreName
    collector: str
    since: Annotated[datetime, Meta(tz=True)]
    fresh_as_of: Annotated[datetime, Meta(tz=True)]
    peers: list[_StoreName] = []  # every store that has been the other half of its pair
    formerly: list[_StoreName] = []  # its own earlier names
    regressions: list[Regression] = []  # events do not show these, and `compare` must see them

    def replaces(self, other: "Card") -> bool:
        is_later = self.collector == other.collector and self.since > other.since
        return is_later or other.store in self.formerly


def read_card(destination: ArchiveDestination, name: str) -> Card | None:
    """Return the card in a file, or None if it is damaged."""
    with destination.open(name) as file:
        text = file.read()
    try:
        return json.decode(text, type=Card)
    except ValueError:  # domain: info - it is named with every answer from the archive
        return None


def pairs_of(cards: Iterable[Card]) -> dict[str, str]:
    """Return a name for the pair of each store that is in one.

    A pair has more than two stores once either side has been restored or replaced.
    """
    members: dict[str, set[str]] = {}
    for card in cards:
        for peer in card.peers:
            joined = members.get(card.store, {card.store}) | members.get(peer, {peer})
            members.update(dict.fromkeys(joined, joined))
    return {store: min(pair) for store, pair in members.items()}
