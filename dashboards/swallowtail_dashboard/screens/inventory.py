"""Every tag: declared, found in source and seen in production. And what nobody has claimed."""

from functools import cache
from math import ceil
from typing import Any

import streamlit as st

from swallowtail.audit import inventory
from swallowtail.model.search import Search
from swallowtail_dashboard import controls, proposals
from swallowtail_dashboard.launch import launch
from swallowtail_dashboard.place import Place
from swallowtail_dashboard.sites import Scanner, Source
from swallowtail_dashboard.visit import Visit
from swallowtail_dashboard.wording import gist

Row = dict[str, Any]
_PAGE, _DRAFTS = 100, 50
_DESCENDING = ("count", "failures", "last_seen")


@cache
def _scanner() -> Scanner:
    return Scanner(launch().config_file)


def show(visit: Visit) -> None:
    place = visit.place
    controls.heading(visit, "Inventory", ranged=False)
    known, source = visit.ask("tags"), _scanner().latest()
    every = inventory.with_sites(known, source.scan) if source.scan else known
    rows = _ordered([row for row in every if _matches(row, place)], place.get("sort"))
    with controls.toolbar():
        controls.search(visit, "Search tags, descriptions and source files")
        controls.choice(visit, "domain", [d for d in visit.domains if d != "untagged"], width=180)
        controls.choice(visit, "owner", sorted({row["owner"] for row in every}))
        _download(rows)
    pages, asked = max(ceil(len(rows) / _PAGE), 1), place.get("page") or ""
    page = min(max(int(asked), 1), pages) if asked.isdecimal() else 1
    visit.show(
        "inventory",
        rows=rows[(page - 1) * _PAGE : page * _PAGE],
        total=len(rows),
        page=page,
        pages=pages,
        remark=source.remark,
        any_tags=bool(every),
        **_unclaimed(visit, every, rows, source),
    )


def _download(rows: list[Row]) -> None:
    st.download_button(
        "Download CSV",
        inventory.as_csv(rows, (*inventory.COLUMNS, "description")),
        file_name="swallowtail-inventory.csv",
        mime="text/csv",
        key="download",
        on_click="ignore",
        icon=":material/download:",
    )


def _matches(row: Row, place: Place) -> bool:
    words = [row["tag"], row["domain"] or "", row["owner"], row["description"] or "", *row["sites"]]
    search = Search.of(place.get("q"))
    return (
        place.get("domain") in (None, row["domain"] or "unregistered")
        and place.get("owner") in (None, row["owner"])
        and (search is None or search.finds(*words))
    )


def _ordered(rows: list[Row], column: str | None) -> list[Row]:
    if column is None or column not in ("domain", "owner", *_DESCENDING):
        return rows
    return sorted(
        rows, key=lambda r: (bool(r[column]), r[column] or 0), reverse=column in _DESCENDING
    )


def _unclaimed(visit: Visit, every: list[Row], shown: list[Row], source: Source) -> Row:
    failing = visit.ask("view-unclaimed")
    registered = {row["tag"] for row in every if row["registered"]}
    entries = proposals.for_tags([each for each in failing if each["tag"]], source, registered)
    drafted = sorted((row for row in shown if row["tag"] in entries), key=lambda r: -r["failures"])
    return {
        "unregistered": [row | {"entry": entries[row["tag"]]} for row in drafted[:_DRAFTS]],
        "unregistered_count": sum(not row["registered"] for row in shown),
        "untagged": _untagged(visit.place, failing, {row["tag"] for row in every}),
    }


def _untagged(place: Place, failing: list[Row], taken: set[str]) -> list[Row]:
    if place.given("domain", "owner"):  # they have neither
        return []
    # All are named before the search is applied, so that a search changes no name.
    named: list[Row] = [
        f | {"entry": proposals.for_untagged(f, taken)} for f in failing if not f["tag"]
    ]
    search = Search.of(place.get("q"))
    return [each for each in named if search is None or search.finds(gist(each["example"]))]
