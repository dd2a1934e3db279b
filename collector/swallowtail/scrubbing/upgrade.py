"""The part of a store's upgrade that needs the configuration, and so cannot be a migration."""

from swallowtail.config import Config
from swallowtail.logs import log
from swallowtail.store import tables
from swallowtail.store.database import Store


def finish_upgrade(store: Store, config: Config) -> None:
    """Mask the secrets that an older release stored. To be called before the store is read."""
    with store.reader(deadline=None) as rows:
        if not tables.count(rows, "unmasked"):
            return
    from swallowtail.scrubbing.stored import StoredMasker  # slow to import, and seldom needed

    log.info("masking_old_store", advice="this is done once, and may take minutes")
    masked = StoredMasker(config).store(store)
    if any(masked):
        advice = "run `swallowtail scrub` to remove their bytes from the data folder"
        log.warning("stored_secrets_masked", events=masked.events, advice=advice)
