"""Calls that stage files for a command: an export, a backup, and a copy of the store to query.

Each answers with a folder of its own choosing, which the command reads and then removes.
"""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import Annotated, Any

import msgspec

from swallowtail.errors import NotFoundError
from swallowtail.keeping.inspection import inspect
from swallowtail.keeping.staging import require_room, staged
from swallowtail.service.calls import Params, Service, call
from swallowtail.service.listings import Filters, event_filter
from swallowtail.store.database import Store


class Export(Filters):
    limit: Annotated[int, msgspec.Meta(ge=0, le=2**62)] = 0


def _staged(service: Service) -> AbstractContextManager[Path]:
    return staged(service.store.path and service.store.path.parent)


@call("stage-export", changes=True)
def stage_export(service: Service, params: Export) -> dict[str, Any]:
    from swallowtail.keeping import export

    filter, registry = event_filter(service, params), service.config.registry
    with _staged(service) as folder:
        count = export.stage(service.store, registry, filter, params.limit, folder)
    return {"folder": str(folder), "events": count}


@call("stage-backup", changes=True)
def stage_backup(service: Service, params: Params) -> dict[str, Any]:
    from swallowtail.keeping import backup

    if service.store.path is None:
        raise NotFoundError(
            f"There is no store in {service.config.data_dir.path} to back up. Run this where "
            "swallowtail.toml is, or give --config."
        )
    with _staged(service) as folder:
        backup.stage(service.store, service.clock(), folder)
    return {"folder": str(folder)}


@call("check-store", changes=True)
def check_store(service: Service, params: Params) -> dict[str, Any]:
    """Read the whole store back. Damage is an error here, and the store's holder then mends it."""
    service.store.shed_memory(at_once=True)  # or blocks would be read from memory
    for _ in inspect(service.store):
        pass
    return {}


@call("stage-query", changes=True)
def stage_query(service: Service, params: Params) -> dict[str, Any]:
    """A store that another process can open. The collector itself never runs a user's SQL."""
    from swallowtail.store.snapshot import copy_live

    store, registry = service.store, service.config.registry
    with _staged(service) as folder:
        path = folder / "store.duckdb"
        if store.path is None:
            Store(path).close()
        elif service.live is None:  # the command holds the store's lock, and needs no copy
            store.close()
            path = store.path
        else:
            require_room(folder, store.size())
            copy_live(store, path)
    entries = [
        {"tag": tag, "domain": domain, "owner": registry.owner_of(tag)}
        for tag, domain in registry.tag_domains.items()
    ]
    return {"folder": str(folder), "store": str(path), "registry": entries}
