"""Which safeguards production has shown to work. Configuration alone verifies nothing."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Literal, NamedTuple

from swallowtail.config.registry import NEVER_LOSE_DATA
from swallowtail.review.dossier import Dossier
from swallowtail.review.prose import code, codes, day
from swallowtail.text import plural

State = Literal["failing", "missing", "untested", "verified"]


class Control(NamedTuple):
    name: str
    state: State
    evidence: str
    step: str = ""  # what would verify it
    subjects: tuple[str, ...] = ()

    @property
    def title(self) -> str:
        return f"{self.name}: {codes(self.subjects, 6)}" if self.subjects else self.name


def controls(dossier: Dossier) -> list[Control]:
    """Those that differ only in their subject are one row."""
    rows: dict[Control, list[str]] = defaultdict(list)
    for control in (each for check in _CHECKS for each in check(dossier)):
        rows[control._replace(subjects=())] += control.subjects
    return [control._replace(subjects=tuple(subjects)) for control, subjects in rows.items()]


def _owners(dossier: Dossier) -> list[str]:
    registry = dossier.config.registry
    return sorted({"default", *map(registry.owner_of, registry.tags)})


def _delivery(dossier: Dossier) -> Iterator[Control]:
    name = "Alerts reach their owner"
    for owner in _owners(dossier):
        people = [each for each in dossier.config.owner(owner).notify if not dossier.is_local(each)]
        routes = [r for r in dossier.evidence.routes if r.owner == owner and r.receiver in people]
        dates = [route.last_delivered for route in routes if route.last_delivered]
        if not people:
            step = f"Add a receiver to {code('swallowtail.toml')}, so that alerts reach a person."
            yield Control(name, "missing", "Notices go only to the terminal.", step, (owner,))
        elif stuck := [route.receiver for route in routes if route.failing]:
            step = f"Repair delivery to {codes(stuck)}; {code('swallowtail status')} has the error."
            yield Control(name, "failing", f"{codes(stuck)} is not taking notices.", step, (owner,))
        elif dates:
            count = plural(sum(route.delivered for route in routes), "notice")
            taken = f"{codes(r.receiver for r in routes if r.delivered)} accepted {count}"
            yield Control(
                name, "verified", f"{taken}, the last on {day(max(dates))}.", "", (owner,)
            )
        else:
            step = f"Run {code('swallowtail notify test')}, then raise a real alert in a drill."
            yield Control(name, "untested", "No notice has been delivered.", step, (owner,))


def _retries(dossier: Dossier) -> Iterator[Control]:
    name, registry, evidence = "A retry heals the write", dossier.config.registry, dossier.evidence
    stuck = {each.tag for each in evidence.alerts if each.rule == "not-healing" and each.is_open}
    for tag in sorted(t for t, domain in registry.tag_domains.items() if domain == NEVER_LOSE_DATA):
        seen, failed = evidence.retries.get(tag), evidence.of(tag).failures_ever
        signal = registry.tags[tag].healed_by or (seen and seen.succeeded)
        last_healed = seen.last_healed if seen else None
        if seen and last_healed:
            proof = f"{plural(seen.healed, 'failed write')} healed, the last on {day(last_healed)}."
            if tag in stuck:
                proof += " It is not healing every failure: see Findings."
            yield Control(name, "verified", proof, "", (tag,))
        if tag in stuck:  # one tag can be both verified and failing
            yield Control(name, "failing", "Retries keep failing.", "", (tag,))
        elif last_healed:
            continue
        elif not signal:
            step = (
                f"Log each success of a never-lose-data write, and name it in {code('healed_by')}."
            )
            yield Control(name, "missing", "No success is logged to show it.", step, (tag,))
        else:
            why = "No success has followed a failure." if failed else "No failure has been seen."
            step = "Fail one write in a drill, and watch the retry heal it."
            yield Control(name, "untested", why, step, (tag,))


def _loud(dossier: Dossier) -> Iterator[Control]:
    name, scan = "A loud failure raises an alert", dossier.scan
    fired = {each.tag: each for each in dossier.evidence.alerts if each.rule == "loud"}
    if not dossier.config.registry.loud_tags:
        step = f"Give the failures that cannot wait the domain {code('fail-loudly')}."
        yield Control(name, "missing", "No tag is loud.", step)
    for tag in sorted(dossier.config.registry.loud_tags):
        claimed = dossier.config.registry.tags[tag].claims_records
        if not dossier.config.rules_for(tag).loud.enabled:
            step = f"Switch the {code('loud')} rule on, or move the tag to another domain."
            yield Control(name, "missing", "The rule is switched off.", step, (tag,))
        elif alert := fired.get(tag):
            proof = f"Alert {alert.id} opened on {day(alert.opened_at)}."
            yield Control(name, "verified", proof, "", (tag,))
        elif scan and scan.complete and tag not in scan.sites and not claimed:
            step = "Log each loud tag where its failure is caught, or scan the source that does."
            yield Control(name, "missing", "Nothing in the scanned source logs it.", step, (tag,))
        else:
            step = "Inject each loud failure in a drill."
            yield Control(name, "untested", "It has never fired.", step, (tag,))


def _corruption(dossier: Dossier) -> Iterator[Control]:
    name, specimens = "Corruption is recognised", dossier.evidence.specimens
    if not dossier.config.settings.rules.corruption.enabled:
        yield Control(
            name, "missing", "The rule is switched off.", "Switch the corruption rule on."
        )
    elif specimens:
        last = day(max(each.last_seen for each in specimens))
        yield Control(name, "verified", f"{plural(len(specimens), 'episode')}, the last on {last}.")
    else:
        step = "Damage a copy of a database in a drill."
        yield Control(name, "untested", "None has been seen.", step)


def _silence(dossier: Dossier) -> Iterator[Control]:
    name, config = "A silent source is noticed", dossier.config
    configured = {pattern for source in config.sources for pattern in source.patterns}
    alerts = (each for each in dossier.evidence.alerts if each.rule == "source-silent")
    fired = {feed: alert for alert in alerts for feed in alert.subject.split(", ")}
    for feed in dossier.evidence.feeds:
        subject = (dossier.shown(feed.id),)
        if not feed.expected and (feed.id in configured or not feed.id.startswith("/")):
            step = f"Set {code('expect_every')} on each source, so that silence raises an alert."
            yield Control(name, "missing", f"It has no {code('expect_every')}.", step, subject)
        elif feed.expected and not config.settings.rules.source_silent.enabled:
            step = f"Switch the {code('source-silent')} rule on."
            yield Control(name, "missing", "The rule is switched off.", step, subject)
        elif feed.expected and (alert := fired.get(feed.id)):
            proof = f"Alert {alert.id} opened on {day(alert.opened_at)}."
            yield Control(name, "verified", proof, "", subject)
        elif feed.expected:
            step = "Pause a source in a drill."
            yield Control(name, "untested", "It has never been found silent.", step, subject)


def _escalation(dossier: Dossier) -> Iterator[Control]:
    name, config = "An unanswered alert escalates", dossier.config
    for owner in _owners(dossier):
        routes = config.owner(owner)
        climbed = sum(each.escalations for each in dossier.evidence.routes if each.owner == owner)
        step = "Leave a critical alert unanswered in a drill."
        if routes.ladder and climbed:
            proof = f"{plural(climbed, 'escalation')} delivered."
            yield Control(name, "verified", proof, "", (owner,))
        elif routes.ladder:
            yield Control(name, "untested", "No escalation has been delivered.", step, (owner,))
        elif any(map(config.keeps_state, routes.notify)):
            why = "The pager escalates, and Swallowtail cannot see it."
            yield Control(name, "untested", why, step, (owner,))
        else:
            step = f"Give each owner an {code('escalate')} ladder."
            yield Control(name, "missing", "There is no ladder.", step, (owner,))


def _answering(dossier: Dossier) -> Iterator[Control]:
    name, evidence = "People acknowledge alerts", dossier.evidence
    if evidence.last_acknowledged:
        count, last = plural(evidence.acknowledged, "alert"), day(evidence.last_acknowledged)
        yield Control(name, "verified", f"{count} acknowledged, the last on {last}.")
    else:
        step = f"Answer an alert with {code('swallowtail ack')}."
        yield Control(name, "untested", "None has been acknowledged.", step)


def _heartbeat(dossier: Dossier) -> Iterator[Control]:
    name = "A dead collector is noticed"
    if dossier.config.settings.heartbeat:
        why = "Only the service that gets the heartbeat can show it."
        yield Control(name, "untested", why, "Stop the collector in a drill.")
    else:
        step = f"Point {code('[heartbeat]')} at a service that alerts when the pings stop."
        yield Control(name, "missing", "There is no heartbeat.", step)


_CHECKS = (_delivery, _retries, _loud, _corruption, _silence, _escalation, _answering, _heartbeat)
