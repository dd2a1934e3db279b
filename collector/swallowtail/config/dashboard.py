"""Settings for the dashboard."""

from collections.abc import Iterator

from swallowtail.config.values import Address, Listen, Section, Url


class Dashboard(Section):
    listen: Listen = Address("127.0.0.1", 8501)
    public_url: Url | None = None
    """Where links in notifications point."""
    trusted_proxy: bool = False
    """Set when a proxy in front of the dashboard does the login."""

    def mistakes(self) -> Iterator[str]:
        if not self.listen.is_loopback and not self.trusted_proxy:
            yield (
                f"dashboard.listen: {self.listen} would show your logs to the network. "
                "Listen on 127.0.0.1, or set trusted_proxy = true behind a proxy with a login."
            )
