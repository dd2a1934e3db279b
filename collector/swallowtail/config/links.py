"""Keeps messages from linking to a dashboard that this process does not serve."""

from swallowtail.config.dashboard import Dashboard
from swallowtail.config.reload import LiveConfig


class UnservedDashboard(Dashboard):
    """The settings of a dashboard that is not running. They still name the installation."""


def leave_out_links(config: LiveConfig) -> None:
    settings = config.current.settings.dashboard
    config.pin(dashboard=UnservedDashboard.model_construct(**dict(settings)))
