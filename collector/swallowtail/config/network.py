"""Settings for what the collector accepts from the network, and what it sends on."""

from swallowtail.config.values import Address, Listen, Section


class Server(Section):
    listen: Listen = Address("127.0.0.1", 4318)
    """For the API, /healthz and /readyz. Port 0 takes any free port."""


class Forward(Section):
    pass
