"""The call that removes secrets from the data folder."""

from typing import Any

from swallowtail.errors import NotFoundError
from swallowtail.service.calls import Params, Service, call


@call("scrub", changes=True)
def scrub(service: Service, params: Params) -> Any:
    from swallowtail.scrubbing import folder

    if service.store.path is None:
        raise NotFoundError(
            f"There is no store in {service.config.data_dir.path} to scrub. Run this where "
            "swallowtail.toml is, or give --config."
        )
    return folder.scrub(service.store, service.config)
