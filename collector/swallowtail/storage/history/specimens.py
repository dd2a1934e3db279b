"""Groups the archive's corruption into specimens, with the code that a collector uses.

All collectors' damage is grouped together, so a family that spans them is one.
"""

from datetime import datetime
from math import ceil

from swallowtail.config import Config
from swallowtail.model.bars import DAY
from swallowtail.rules import corruption, corruption_repeat
from swallowtail.rules.context import Context
from swallowtail.rules.specimens.families import SpecimenFamilies
from swallowtail.rules.specimens.regrouping import regroup
from swallowtail.storage.event_columns import without_zones
from swallowtail.storage.history import questions
from swallowtail.storage.history.descriptions import Ask
from swallowtail.storage.history.questions import Selection
from swallowtail.store.database import Store
from swallowtail.store.event_filter import EventFilter
from swallowtail.store.transaction import registered

_COMMON = "date_trunc('minute', first_seen) AS minute, false AS placed"
_ADD_DAMAGE = f"""
INSERT INTO damage BY NAME
SELECT * EXCLUDE (corruption), corruption AS engine, {_COMMON} FROM answer WHERE events > 0
"""
_ADD_LOCKS = f"""
INSERT INTO locks BY NAME
SELECT * EXCLUDE (subject, locked), subject AS key, parse_filename(nullif(locked, '')) AS database,
    {_COMMON}
FROM answer
"""
# No collector's own specimen has such an id. They are numbered in the order in which they began.
_RENAME = """
UPDATE specimens SET id = 'HS' || number FROM (
    SELECT id,
        row_number() OVER (ORDER BY first_seen, host, engine, database, environment) AS number
    FROM specimens
) numbered WHERE specimens.id = numbered.id
"""


def fill_specimens(scratch: Store, ask: Ask, config: Config, now: datetime) -> None:
    """Give a scratch store the archive's damage, its lock errors, and the specimens of both."""
    with_damage = questions.days_with(Selection(EventFilter(corruption=True)))
    days = set(ask(with_damage)["date"].to_pylist())
    if not days:
        return
    margin = ceil(corruption.RULE.settings_for(config).collateral_within / DAY)
    around = {
        day.fromordinal(number)
        for day in days
        for number in range(day.toordinal() - margin, day.toordinal() + margin + 1)
        if 0 < number <= day.max.toordinal()
    }
    answers = {
        _ADD_DAMAGE: ask(questions.damage(days)),
        _ADD_LOCKS: ask(questions.lock_errors(around)),
    }
    with scratch.transaction() as tx:
        for statement, answer in answers.items():
            with registered(tx.rows, "answer", without_zones(answer)):
                tx.rows.run(statement)
        context = Context(config, tx.state, tx.history, now)
        families = tx.state.derived(SpecimenFamilies)
        for specimen in regroup(context, []).changed:
            corruption_repeat.update_repeat(context, families[specimen.engine], specimen)
    with scratch.transaction() as tx:
        tx.rows.run(_RENAME)
    scratch.forget_state()
