"""A tag's limits for `compare`."""

from swallowtail.config.values import Section


class Ceiling(Section):
    pass
