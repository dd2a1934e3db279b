"""The heat map of tags over time."""

import math

from swallowtail.model import calls
from swallowtail_dashboard import controls
from swallowtail_dashboard.page_context import PageContext
from swallowtail_dashboard.screens import subject
from swallowtail_dashboard.time_axis import TimeAxis

_ROWS = 40
_MORE_ROWS = 200
_DARKEST = 8


def show(page: PageContext) -> None:
    url = page.url
    if url.given("tag", "issue", "fingerprint"):
        subject.show(page)
        return
    controls.heading(page, "Trends")
    limit = _MORE_ROWS if url.get("rows") == "more" else _ROWS
    filters = url.given("domain", "host", "service", "environment")
    data = page.history(calls.VIEW_HEAT_MAP, **url.period, **filters, limit=limit)
    with controls.toolbar():
        controls.choice(page, "domain", page.domains, width=180)
        controls.choice(page, "host", data.facets.host)
        controls.choice(page, "service", data.facets.service)
        controls.environment_choice(page, data.facets.environment)
        is_shared = controls.switch(page, "scale", ("row", "shared"), "{} scale") == "shared"

    axis = TimeAxis.of(data, page.times)
    highest = max((max(row.failures) for row in data.subjects), default=0)

    def shades(counts: list[int]) -> list[int]:
        if is_shared:  # square roots keep a small tag visible beside a large one
            return [_shade(count, highest, power=0.5) for count in counts]
        own_highest = max(counts)
        return [_shade(count, own_highest, power=1) for count in counts]

    page.show(
        "trends",
        data=data,
        axis=axis,
        names=[axis.name(bar) for bar in range(axis.bars)],
        shades=shades,
        shared=is_shared,
        chips=controls.cut_short(url, *filters),
    )


def _shade(count: int, highest: int, *, power: float) -> int:
    """Return how dark a cell is. Only a cell with no failure at all gets 0."""
    if not count:
        return 0
    return max(1, round(_DARKEST * math.pow(count / highest, power)))
