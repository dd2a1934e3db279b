"""What a shipper's heartbeat says of its logs."""

from collections.abc import Iterable, Mapping
from datetime import datetime

from swallowtail.model.reading import Ledger, SourceState
from swallowtail.otlp.heartbeats import Account, Expectation, Heartbeat
from swallowtail.ship.plan import Plan
from swallowtail.sources.shipper import Shipper

_LONGEST_AGE = 1e9


def heartbeat(
    plan: Plan,
    shipper: Shipper,
    states: Mapping[str, SourceState],
    now: datetime,
    paused: str | None,
) -> Heartbeat:
    """Describe every log, those with errors first. `paused` says why nothing is being read."""
    spool = Account(path=str(plan.folder), error=paused, is_log=False)
    accounts = [*_accounts(plan, shipper, states, now), spool]
    accounts.sort(key=lambda each: (not each.error, each.write_age or 0))
    return Heartbeat(
        expect_every=plan.expected,
        accounts=accounts,
        expectations=_expectations(plan, states, now),
    )


def _accounts(
    plan: Plan, shipper: Shipper, states: Mapping[str, SourceState], now: datetime
) -> Iterable[Account]:
    """What is no longer followed is listed too, without its error, so that its alert ends."""
    followed = plan.patterns
    source_of = {each: s.patterns[0] for s in plan.wanted.sources for each in s.patterns}
    current = {ledger.id for ledger in shipper.ledgers(followed)}
    accounts = {id: Account(path=id, is_log=False, source=source_of.get(id)) for id in states}
    for ledger in shipper.ledgers():
        account = accounts[ledger.id] = _account(ledger, now)
        account.source = source_of.get(ledger.pattern)
        account.is_dropped = ledger.is_dropped or account.source is None
        if ledger.id not in current:
            account.error = None
    for id, state in states.items():
        if state.unmatched_since and id in followed:
            accounts[id].error = "it matches no file"
            accounts[id].error_age = _age(state.unmatched_since, now)
    return accounts.values()


def _expectations(
    plan: Plan, states: Mapping[str, SourceState], now: datetime
) -> list[Expectation]:
    found = {id: Expectation(id, None, 0) for id in states}
    for source in plan.wanted.sources:
        own = [states[each] for each in source.patterns if each in states]
        if source.expect_every and own:
            writes = [state.last_write for state in own if state.last_write]
            age = _age(max(writes or [state.first_seen for state in own]), now)
            name = source.patterns[0]
            found[name] = Expectation(name, source.expect_every.total_seconds(), age)
    return list(found.values())


def _account(ledger: Ledger, now: datetime) -> Account:
    return Account(
        path=ledger.id,
        lines=max(ledger.lines, 0),
        events=max(ledger.events, 0),
        flaws={name: (each.count, each.path, each.line) for name, each in ledger.flaws.items()},
        error=ledger.error,
        error_age=_age(ledger.error_since or now, now),
        write_age=_age(ledger.last_write, now) if ledger.last_write else None,
        deleted_age=_age(ledger.deleted_at, now) if ledger.deleted_at else None,
        past=ledger.past,
    )


def _age(moment: datetime, now: datetime) -> float:
    return min(max((now - moment).total_seconds(), 0), _LONGEST_AGE)
