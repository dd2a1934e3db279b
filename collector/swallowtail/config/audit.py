"""Settings for holding source code against the registry."""

from swallowtail.config.values import Names, Section


class Audit(Section):
    paths: Names = ()
    """The source that `audit`, `tags`, `report` and the dashboard read."""
    exclude: Names = ()
    """More patterns to leave out, written as in `.gitignore`."""
    wrappers: Names = ()
    """More functions whose first argument is a tag, such as "telemetry.emit"."""
