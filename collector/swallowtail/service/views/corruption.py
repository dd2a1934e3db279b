"""The corruption page."""

from collections import defaultdict

import msgspec

from swallowtail.alerting.context import Context
from swallowtail.alerting.families import earlier_by, later_by
from swallowtail.alerting.rules.stopgap import countdowns
from swallowtail.model.state import State
from swallowtail.model.table import Table
from swallowtail.service.calls import Params, Service, call
from swallowtail.service.status import judged_sources
from swallowtail.service.views.common import View
from swallowtail.store import digests, queries
from swallowtail.store.history import StoredHistory


@call("view-corruption")
def corruption(service: Service, params: Params) -> View:
    config, now = service.config, service.clock()
    with service.store.reader() as rows:
        specimens = queries.specimens(rows)
        state = State(specimens=Table(specimens), sources=Table(queries.sources(rows)))
        state.doubted_feeds = judged_sources(service, rows)[1].doubted_feeds
        stopgaps = countdowns(Context(config, state, StoredHistory(rows), now))
        raised = defaultdict(list)
        for row in digests.specimen_alerts(rows):
            raised[row["specimen"]].append(row)
    rule = config.settings.rules.corruption
    families = defaultdict(list)
    for each in reversed(specimens):
        extras = {
            "active": now - each.last_seen < rule.ends_after_quiet,
            "alerts": raised[each.id],
            "with_collateral": {
                "first_seen": earlier_by(each.first_seen, rule.collateral_within),
                "last_seen": later_by(each.last_seen, rule.collateral_within),
            },
        }
        families[each.engine].append(msgspec.structs.asdict(each) | extras)
    return {"families": families, "stopgaps": stopgaps}
