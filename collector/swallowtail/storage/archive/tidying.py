"""Makes one pass over the archive: compaction, then rollups. It runs as the collector's child."""

import fcntl

from swallowtail.storage.archive import child
from swallowtail.storage.archive.catalog import Catalog
from swallowtail.storage.archive.compaction import Compactor
from swallowtail.storage.archive.requests import Tidied, Tidying
from swallowtail.storage.archive.rollups import RollupWriter
from swallowtail.store.archive.engine import ScanError


def tidy(request: Tidying) -> Tidied:
    """Make a pass. It is safe to end at any point."""
    location = request.location
    with location.naming_errors(), (request.data / "archive.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # the child of a killed collector may not have ended yet
        destination = location.open()
        catalog = Catalog(destination)
        drafts = [name for name in catalog.listing if name.endswith(f"/.{request.store}.part")]
        destination.remove(*drafts)
        if any(file.merges for file in catalog.event_files):
            Compactor(destination, catalog, request).finish_interrupted()
            catalog = Catalog(destination)
        merged = Compactor(destination, catalog, request).compact()
        if merged:
            damaged = catalog.damaged
            catalog = Catalog(destination)
            catalog.damaged.update(damaged)
        writer = RollupWriter(destination, catalog, request)
        checked_ns = writer.drop_damaged()
        try:
            rolled_up = writer.update()
        except ScanError as error:
            raise location.error(error) from None
    return Tidied(merged, rolled_up, sorted(catalog.damaged), checked_ns)


if __name__ == "__main__":
    child.do_without_pandas()
    child.serve(tidy, lambda: None, nice=19)
