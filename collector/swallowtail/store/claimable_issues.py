"""What the claims of owners and of the registry need to know about all stored issues."""

from msgspec import Struct

from swallowtail.model.events import Origin
from swallowtail.store.rows import Rows


class AlikeIssues(Struct):
    """Surviving issues that differ in nothing that an owner can claim them by."""

    ids: list[str]
    tag: str | None
    services: list[str]
    environments: list[str]
    origin_path: str | None
    site_path: str | None

    @property
    def places(self) -> list[Origin]:
        return [Origin(path, None, None) for path in (self.origin_path, self.site_path)]


def alike_issues(rows: Rows) -> list[AlikeIssues]:
    """Return every surviving issue, in far fewer groups."""
    rows.describe_issues()
    return rows.load(
        AlikeIssues,
        "SELECT list(id) AS ids, tag, whole.services, whole.environments, "
        "origin ->> 'path' AS origin_path, site ->> 'path' AS site_path FROM issues JOIN ("
        "SELECT coalesce(merged_into, id) AS id, flatten(list(services)) AS services, "
        "flatten(list(environments)) AS environments FROM issues GROUP BY 1"
        ") whole USING (id) GROUP BY ALL",
    )


def tags_of_others(rows: Rows, id: str) -> set[str]:
    """Return the tags of all issues but this one, and those that are merged into it."""
    sql = "SELECT DISTINCT tag FROM issues WHERE tag IS NOT NULL AND coalesce(merged_into, id) <> ?"
    return {tag for (tag,) in rows.tuples(sql, id)}
