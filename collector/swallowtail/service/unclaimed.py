"""What fails and has no entry in the registry: unregistered tags, and untagged failures."""

from swallowtail.classify.claims import Claims
from swallowtail.classify.identifiers import is_identifier
from swallowtail.service.calls import Service
from swallowtail.store import digests
from swallowtail.store.rows import Row

_SHOWN = 50  # of each of the two kinds
_CONSIDERED = 1000  # those that have been claimed since are among the busiest


def awaiting_entries(service: Service) -> list[Row]:
    registry = service.config.registry
    with service.store.reader() as rows:
        found = digests.unclaimed(rows, list(registry.tags), _CONSIDERED)
        # A store of format 1 holds ids, such as `order_1234`, as tags.
        tagged = [each for each in found if each["tag"] and not is_identifier(each["tag"])][:_SHOWN]
        untagged = [each for each in found if not each["tag"]]
        examples = digests.examples(rows, [each["last_failure"] for each in tagged + untagged])
    for each in tagged + untagged:
        each["example"] = examples.get(each["tag"] or each["fingerprint"])
    claims = Claims(registry)
    waiting = [each for each in untagged if _awaits_an_entry(each["example"], claims)]
    for each in waiting:
        each["of"] -= len(untagged) - len(waiting)
    return tagged + waiting[:_SHOWN]


def _awaits_an_entry(example: Row | None, claims: Claims) -> bool:
    """Stored failures stay untagged, so the registry is asked what it would do with the next."""
    if example is None:  # its events have expired, and no entry can be made from a count
        return False
    message = example["message"]
    claim = claims.of_failure(message, example["error_type"], example["error"])
    return not (claim or claims.of_message(message))
