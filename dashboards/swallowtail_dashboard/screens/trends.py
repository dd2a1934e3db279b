"""The heat map of tags over time."""

from swallowtail_dashboard import charts, controls
from swallowtail_dashboard.screens import subject
from swallowtail_dashboard.visit import Visit

_FEW, _MANY = 40, 200


def show(visit: Visit) -> None:
    place = visit.place
    if place.get("tag") or place.get("fingerprint"):
        subject.show(visit)
        return
    controls.heading(visit, "Trends")
    limit = _MANY if place.get("rows") == "more" else _FEW
    filters = place.given("domain", "host", "service")
    data = visit.ask("view-heat", **place.period, **filters, limit=limit)
    with controls.toolbar():
        controls.choice(visit, "domain", visit.domains, width=180)
        controls.choice(visit, "host", data["facets"]["host"])
        controls.choice(visit, "service", data["facets"]["service"])
        shared = controls.switch(visit, "scale", ("row", "shared"), "{} scale") == "shared"
    axis = charts.Axis.of(data, visit.times)
    highest = max((max(each["failures"]) for each in data["subjects"]), default=0)
    visit.show(
        "trends",
        data=data,
        axis=axis,
        names=[axis.name(bucket) for bucket in range(axis.buckets)],
        shades=lambda counts: _shades(counts, highest if shared else None),
        shared=shared,
        chips=controls.cut_short(place, *filters),
    )


def _shades(counts: list[int], highest: int | None) -> list[int]:
    """From 0, for no failure at all, to 8. Roots keep small tags visible on a shared scale."""
    top, power = (highest, 0.5) if highest else (max(counts), 1)
    return [count and max(1, round(8 * (count / top) ** power)) for count in counts]
