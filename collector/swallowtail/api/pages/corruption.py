"""The Corruption page."""

from collections import defaultdict

from swallowtail.api.backend import Backend, Params, call
from swallowtail.api.status import judged_sources
from swallowtail.model import calls
from swallowtail.model.answers.corruption import CorruptionPage, SpecimenRow
from swallowtail.model.state import State
from swallowtail.model.tracked_table import TrackedTable
from swallowtail.rules import corruption as corruption_rule
from swallowtail.rules.context import Context
from swallowtail.rules.specimens.families import earlier_by, later_by
from swallowtail.rules.stopgap_review import countdowns
from swallowtail.store import alert_queries, queries
from swallowtail.store.history import StoredHistory


@call(calls.VIEW_CORRUPTION)
def corruption(backend: Backend, params: Params) -> CorruptionPage:
    config = backend.config
    now = backend.clock()
    with backend.store.reader() as rows:
        specimens = queries.specimens(rows)
        _, assessment = judged_sources(backend, rows)
        # The rule's own code gives the countdowns, so that the page and the alert agree.
        state = State(
            specimens=TrackedTable(specimens), sources=TrackedTable(queries.sources(rows))
        )
        state.doubted_feeds = assessment.doubted_feeds
        stopgaps = []  # whether quiet can be trusted is known only to the collector
        if not backend.is_archive:
            stopgaps = countdowns(Context(config, state, StoredHistory(rows), now))
        alerts_of = defaultdict(list)
        for alert in alert_queries.specimen_alerts(rows):
            alerts_of[alert.specimen].append(alert)

    settings = corruption_rule.RULE.settings_for(config)
    families = defaultdict(list)
    for specimen in reversed(specimens):
        row = SpecimenRow(
            specimen=specimen,
            active=now - specimen.last_seen < settings.ends_after_quiet,
            alerts=alerts_of[specimen.id],
            collateral_since=earlier_by(specimen.first_seen, settings.collateral_within),
            collateral_until=later_by(specimen.last_seen, settings.collateral_within),
        )
        families[specimen.engine].append(row)
    return CorruptionPage(families, stopgaps)
