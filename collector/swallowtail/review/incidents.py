"""Findings about corruption, and about the watch itself. One incident is one finding."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import timedelta

from swallowtail.model.alerts import Alert, Specimen
from swallowtail.review import kinds
from swallowtail.review.dossier import Dossier, error_of
from swallowtail.review.evidence import UNTAGGED
from swallowtail.review.findings import Finding, Level, Rating
from swallowtail.review.prose import code, codes, day, sentence
from swallowtail.text import one_line, plural

WATCH_RULES = ("source-silent", "pipeline", "stopgap-review")


def corruption(dossier: Dossier) -> Iterator[Finding]:
    """A family stays a finding while a recurrence would still count as a repeat."""
    evidence, rules = dossier.evidence, dossier.config.settings.rules
    within = rules.corruption_repeat.within
    families = defaultdict(list)
    for specimen in evidence.specimens:
        families[specimen.engine].append(specimen)
    for family in families.values():
        ids, last = {each.id for each in family}, max(each.last_seen for each in family)
        alerts = [each for each in evidence.alerts if each.specimen in ids]
        repeated = any(each.repeat for each in family[-10:])
        still_open = [each for each in alerts if each.is_open]
        if still_open or last >= evidence.since or (repeated and evidence.now - last <= within):
            finding = _family(dossier, family, still_open, repeated=repeated)
            latest = [each for each in alerts if each.specimen == family[-1].id]
            finding.response = dossier.response(still_open or latest)
            yield finding


def _family(
    dossier: Dossier, family: list[Specimen], alerts: list[Alert], *, repeated: bool
) -> Finding:
    evidence, latest = dossier.evidence, max(family, key=lambda each: each.last_seen)
    registry, engine = dossier.config.registry, latest.engine
    tags = list(dict.fromkeys(tag for each in reversed(family) for tag in each.tags))
    causes = [c for c in (*evidence.causes, *evidence.older_causes) if c.corruption == engine]
    entries = [entry for tag in tags if (entry := registry.entry(tag))]
    effect = next((each.description for each in entries if each.description), None)
    fresh = evidence.now - latest.last_seen <= timedelta(days=1)
    likelihood: Level = "high" if repeated or fresh else "medium"
    action, remedy = _remedy(latest, repeated=repeated, restored=not alerts)
    return Finding(
        key=f"corruption {engine}",
        title=_title(family, latest, repeated=repeated),
        rating=Rating("high", likelihood, "hard"),
        owner=alerts[0].owner if alerts else registry.owner_of(tags[0] if tags else None),
        kind=kinds.CORRUPTION.name,
        failure=(f"{code(error_of(causes[0]))}, reported" if causes else "Reported")
        + f" by {codes(latest.services)}"
        + (f" under {codes(tags)}." if tags else ", with no tag."),
        effect=sentence(effect or "Whatever reads or writes the database may be skipping work"),
        where=dossier.where(tags, causes),
        events=_events(family),
        action=action,
        remedy=remedy,
        test=f"{kinds.CORRUPTION.fault}. Assert that the job's other steps finish, and that one "
        "notification arrives.",
        failures=sum(each.events for each in family),
        alerts=alerts,
        subjects=tags or [UNTAGGED],
        specimens=family,
        feeds=evidence.damage_feeds.get(engine, []),
    )


def _remedy(latest: Specimen, *, repeated: bool, restored: bool) -> tuple[str, str]:
    database = (
        f"{code(latest.database) if latest.database else 'the database'} on {code(latest.host)}"
    )
    cause = "what the episodes share" if repeated else "what damaged it"
    action = f"Keep a copy of {database}, restore it, and find {cause}."
    if restored:
        action = f"Confirm that {database} is sound, and find {cause}."
    remedy = (
        "Look at who writes it, its filesystem, and how it is copied and backed up. Check "
        "integrity at start-up, and rerun the work that was skipped."
    )
    return action, f"A restore alone has not stopped it. {remedy}" if repeated else remedy


def _title(family: list[Specimen], latest: Specimen, *, repeated: bool) -> str:
    name = one_line(latest.engine)
    if not repeated:
        database = f": {code(latest.database)}" if latest.database else ""
        return f"Corruption of {name} on {code(latest.host)}{database}"
    hosts = plural(len({each.host for each in family}), "host")
    return f"Repeated {name} corruption: {len(family):,} episodes on {hosts}"


def _events(family: list[Specimen]) -> str:
    text = plural(sum(each.events for each in family), "event")
    if locks := sum(each.collateral for each in family):
        text += f" and {plural(locks, 'collateral lock error')}"
    text += f" since {day(family[0].first_seen)}."
    longest = max(family, key=lambda each: each.last_seen - each.first_seen)
    if days := (longest.last_seen - longest.first_seen).days:
        text += f" On {code(longest.host)} it went on for {plural(days, 'day')}."
    return text


def watch(dossier: Dossier) -> Iterator[Finding]:
    for alert in dossier.evidence.alerts:
        if alert.is_open and alert.rule in WATCH_RULES:
            finding = (_stopgap if alert.rule == "stopgap-review" else _blind)(dossier, alert)
            finding.response = dossier.response([alert])
            yield finding


def _blind(dossier: Dossier, alert: Alert) -> Finding:
    silent = alert.rule == "source-silent"
    said = alert.summary.replace(f"{dossier.config.folder}/", "")
    return Finding(
        key=f"{alert.rule} {alert.subject}",
        title=f"{'A source is silent' if silent else 'The pipeline has a fault'}: {code(said)}",
        rating=Rating("high" if alert.severity == "critical" else "medium", "high", "manual"),
        owner=alert.owner,
        failure=" ".join(code(each) for each in alert.details if each) or code(said),
        effect="Failures may be going unseen or untold, so quiet here proves nothing.",
        where=f"{code('swallowtail status')} has the details.",
        events=f"Unknown since {day(alert.first_seen)}.",
        action=f"Find out why {code(dossier.shown(alert.subject))} stopped writing."
        if silent
        else f"Clear the fault {code(said)}.",
        remedy="Then check what was missed in the meantime.",
        test="Stop the service's logging for longer than expected. Assert that an alert arrives."
        if silent
        else "Bring the fault about in staging. Assert that an alert arrives by another route.",
        alerts=[alert],
    )


def _stopgap(dossier: Dossier, alert: Alert) -> Finding:
    tag, entry = alert.subject, dossier.config.registry.entry(alert.subject)
    ref = code(entry.stopgap.ref) if entry and entry.stopgap else "its ticket"
    return Finding(
        key=f"{alert.rule} {tag}",
        title=f"The stopgap on {code(tag)} is due for review",
        rating=Rating("low", "low", "manual"),
        owner=alert.owner,
        failure=sentence(alert.summary),
        effect="A temporary escalation is becoming permanent without a decision.",
        where=dossier.where([tag], []),
        events=dossier.counts(dossier.evidence.of(tag)),
        action=f"Confirm that {ref} is fixed, then keep or lower the domain of {code(tag)}.",
        test="Reproduce the original fault. Assert that the fix holds.",
        alerts=[alert],
    )
