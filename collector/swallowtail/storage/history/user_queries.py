"""Runs a user's SQL on the archive, whose tables then look as the store's do in `sql`."""

import re
from contextlib import closing
from typing import Any

import pyarrow

from swallowtail.common.clock import Clock
from swallowtail.config import Config
from swallowtail.config.registry import DEFAULT_OWNER, Registry
from swallowtail.model.answers.archive import Provenance
from swallowtail.storage.archive.reader import open_archive
from swallowtail.storage.event_columns import schema, without_zones
from swallowtail.storage.history.archive_store import ArchiveStore
from swallowtail.storage.user_sql import QueryResult, result_of
from swallowtail.store import queries
from swallowtail.store.archive.relations import MONTHLY, ROLLUPS
from swallowtail.store.rows import Rows
from swallowtail.store.sandbox import answer_lines

# The engine has a view for each group of files, which would drown the list of tables.
_SHOW_TABLES = re.compile(r"\s*show\s+tables\s*;?\s*", re.IGNORECASE)
_OWN_TABLES = "FROM (SHOW TABLES) WHERE NOT starts_with(name, '_')"
_ISSUES = """
SELECT id, title, count, first_seen, last_seen, fingerprints, services, environments, tag,
    error_type, origin::VARCHAR AS origin, site::VARCHAR AS site
FROM issues
"""
_REGISTRY = pyarrow.schema([(name, pyarrow.string()) for name in ("tag", "domain", "owner")])


def run_archive_query(
    config: Config, clock: Clock, query: str, *, limit: int, seconds: float
) -> tuple[QueryResult, Provenance]:
    """Run a query on DuckDB, in a process that can open no file, for so many rows and seconds."""
    query = query.encode(errors="replace").decode()  # an argument may not be UTF-8
    if _SHOW_TABLES.fullmatch(query):
        query = _OWN_TABLES
    words = set(re.findall(r"\w+", query.lower()))
    with open_archive(config, seconds=seconds, embedded=True) as archive:
        with closing(ArchiveStore(archive, config, clock)) as store, store.reader() as rows:
            tables = _tables(
                rows, config.registry, with_specimens=bool(words & {"specimens", "show"})
            )
            if words & {"issues", "show"}:  # describing them all takes a while
                rows.describe_issues()
                tables["issues"] = rows.connection.sql(_ISSUES).to_arrow_table()
        # The extra row shows whether there are more.
        answer = archive.ask(query, tables=tables, wrappers=_wrappers(), limit=limit + 1)
        source = archive.provenance
    numbered = answer.rename_columns([f"c{number}" for number in range(answer.num_columns)])
    lines = answer_lines(without_zones(numbered))
    return result_of(answer.column_names, lines, limit), source


def _tables(rows: Rows, registry: Registry, *, with_specimens: bool) -> dict[str, Any]:
    """Return the tables that the archive itself lacks, as Arrow tables by name."""
    entries = [
        {"tag": tag, "domain": registry.domain_of(tag), "owner": registry.owner_of(tag)}
        for tag in sorted({*registry.tags, *queries.tag_names(rows)})
        if registry.domain_of(tag)
    ]
    tables = {
        "registry": pyarrow.Table.from_pylist(entries, _REGISTRY),
        "_parts": rows.connection.sql("FROM parts").to_arrow_table(),
    }
    if with_specimens:
        queries.specimens(rows)
        tables["specimens"] = rows.connection.sql("FROM specimens").to_arrow_table()
    return tables


def _wrappers() -> dict[str, str]:
    """Return a query to take the place of each relation that names an issue."""
    columns = {name: rollup.schema.names for name, rollup in (ROLLUPS | MONTHLY).items()}
    columns["events"] = [*schema(archived=True).names, "date"]
    return {name: _wrapper(own) for name, own in columns.items() if "issue" in own}


def _wrapper(columns: list[str]) -> str:
    """Return a relation with the archive's own ids of issues, and today's domains and owners."""
    is_failure = "own.failure" if "failure" in columns else "true"
    shown = {name: f"own.{name}" for name in columns}
    shown["issue"] = "part.issue"
    joins = (
        f"LEFT JOIN _parts part ON part.part = CASE WHEN {is_failure} THEN "
        "concat(own.store, '/', coalesce(own.issue, own.fingerprint)) END"
    )
    if "tag" in columns:
        shown["domain"] = "registry.domain"
        shown["owner"] = f"coalesce(registry.owner, '{DEFAULT_OWNER}')"
        joins += " LEFT JOIN registry ON registry.tag = own.tag"
    listed = ", ".join(f"{value} AS {name}" for name, value in shown.items())
    return f"SELECT {listed} FROM {{relation}} own {joins}"
