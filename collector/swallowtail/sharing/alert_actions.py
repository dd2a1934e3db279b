"""Applies to an alert what people did to it on the peer, as far as they were shown it.

This collector may be ahead of the peer, or behind it. If it is ahead, the alert has news that the
action does not reach. If it is behind, the action is kept with the alert, and is applied again
until all that the person saw has been read here.
"""

from datetime import datetime, timedelta

from swallowtail.alerts import lifecycle, pair_refs
from swallowtail.alerts.news import REWOUND
from swallowtail.model.alerts import CAME_BACK, SEVERITY_RANK, Alert
from swallowtail.model.shown import Response, Shown
from swallowtail.rules import catalog
from swallowtail.rules.context import Context
from swallowtail.store import peer_actions
from swallowtail.store.rows import Rows

_MOST_RESPONSES = 50  # that one alert keeps


class AlertResponses:
    """Brings one alert into line with the peer's responses to it."""

    def __init__(self, context: Context, rows: Rows, alert: Alert) -> None:
        self._context = context
        self._state = context.state
        self._now = context.now
        self._rows = rows
        self._alert = alert
        self._shared = pair_refs.enrol(context.state, alert)

    def take(self, response: Response) -> None:
        """Apply a response that has just arrived, and keep it if this collector is behind."""
        alert, shared = self._alert, self._shared
        through = response.shown.through
        if response.to == "resolved":
            # What was acknowledged or silenced before that is over.
            shared.responses = [
                each
                for each in shared.responses
                if each.to == "resolved" or each.shown.through > through
            ]
        elif response.held_until:
            shared.responses = [each for each in shared.responses if not each.held_until]
        is_needed = self._apply(response) if alert.is_open else shared.latest < through
        if response.note:  # it has changed nothing here, and what the person wrote is still kept
            text = f"It was {response.to} on the other collector, and is {alert.state} here."
            if response.note != f"{response.to.capitalize()}.":
                text += f" {response.note}"
            self._state.note(alert, self._time_of(response), "note", text, response.by)
            response.note = None
        if is_needed:
            shared.responses = [*shared.responses, response][-_MOST_RESPONSES:]
        self._state.alerts.put(alert)

    def settle(self) -> None:
        """Apply the kept responses again, and drop those that are of no more use."""
        kept = self._shared.responses
        needed = [each for each in kept if not self._alert.is_open or self._apply(each)]
        if len(needed) < len(kept):
            self._shared.responses = needed
            self._state.alerts.put(self._alert)

    def _apply(self, response: Response) -> bool:
        """Apply a response to the open alert, and return whether it may be needed again."""
        if response.to == "resolved":
            return self._resolve(response)
        if self._has_later_news(response):
            return False
        if not self._is_within(response.shown):
            return True  # a stuck entity may yet prove to have healed
        if response.to == "acknowledged":
            self._acknowledge(response)
        elif response.to == "silenced":
            self._tie_silence(response)
        return self._is_behind(response)

    def _resolve(self, response: Response) -> bool:
        alert, shown = self._alert, response.shown
        latest = alert.last_seen
        if pair_refs.is_timed_by_clock(alert):
            latest = max(latest, pair_refs.news_at(alert))
        if latest > shown.through or not self._is_within(shown):
            self._start_after(response)
            return False
        self._change(response, "resolved")
        shown.count -= alert.count
        is_behind = shown.count > 0 or self._shared.latest < shown.through
        return is_behind and not pair_refs.is_timed_by_clock(alert)

    def _start_after(self, response: Response) -> None:
        """Make a regression of what the alert holds beyond a resolution that came too late."""
        alert, shared = self._alert, self._shared
        resolved = response.shown
        if alert.first_seen > resolved.through:
            return
        later = peer_actions.failures_after(self._rows, alert, resolved.through)
        over = set(resolved.places).difference(later.hosts)
        alert.hosts = [host for host in alert.hosts if host not in over] or alert.hosts
        self._state.alerts.put(alert)
        if (shared.came_back_at or alert.first_seen) > resolved.through:
            return
        shared.came_back_at = max(
            later.first or alert.first_seen, resolved.through + pair_refs.MOMENT
        )
        shared.news_at = max(shared.came_back_at, pair_refs.news_at(alert))
        shared.latest = max(shared.latest, shared.news_at)
        was_seen = (shared.acknowledged_through or resolved.through) > resolved.through
        # The resolution has closed its page, unless it has been opened since.
        is_unheard = alert.opened_at <= response.at if alert.state == "firing" else not was_seen
        if is_unheard:
            lifecycle.fire_again(self._context, alert, CAME_BACK)
        else:
            pair_refs.renew_key(self._state, alert, self._now)

    def _acknowledge(self, response: Response) -> None:
        alert, shared = self._alert, self._shared
        through = response.shown.through
        shared.acknowledged_through = max(through, shared.acknowledged_through or through)
        alert.rewound = self._state.mark(REWOUND)  # the peer knows what a restored store does not
        if alert.state == "acknowledged":
            return
        is_old_news = response.held_until and alert.is_untold
        self._change(response, "acknowledged")
        if is_old_news:
            alert.set_due(None)  # the acknowledgement was announced when it was made

    def _tie_silence(self, response: Response) -> None:
        alert = self._alert
        silence = self._state.silences.get(response.silence)
        if silence is None or silence.version == alert.version:
            return
        silence.matchers = silence.matchers | {"id": alert.id}
        silence.incident = alert.incident
        silence.version = alert.version
        silence.severity = alert.severity
        self._state.silences.put(silence)
        for member in self._state.incident(alert):
            self._state.alerts.put(member)  # so that the dispatcher looks at it again

    def _change(self, response: Response, to: lifecycle.TargetState) -> None:
        moment = self._time_of(response)
        lifecycle.change(self._state, self._alert, to, response.by, response.note, moment)
        response.note = None

    def _has_later_news(self, response: Response) -> bool:
        """Return whether it has come back, or lapsed, since the person saw it."""
        alert, shared = self._alert, self._shared
        through = response.shown.through
        until = response.held_until or through
        if shared.came_back_at and shared.came_back_at > through:
            return True
        if shared.news_at and shared.news_at > until:
            return True
        if alert.issue_change not in (None, "new") and pair_refs.news_at(alert) > through:
            return True  # an issue's first alert here may be about its return
        quiet = self._quiet_spell()
        if response.to == "silenced" or quiet is None:
            return False
        if alert.first_seen - until >= quiet:
            return True
        if alert.state != "firing" or alert.last_seen - until < quiet:
            return False
        pause = peer_actions.failures_after(self._rows, alert, until).longest_pause
        return pause >= quiet.total_seconds()

    def _quiet_spell(self) -> timedelta | None:
        """Return the pause after which a failure ends an acknowledgement, if any does."""
        alert = self._alert
        settings = catalog.settings_named(self._context.config, alert.rule, alert.tag)
        if settings is None or catalog.rule_named(alert.rule).tells_once:
            return None
        return settings.refire_after_quiet

    def _is_within(self, shown: Shown) -> bool:
        places = pair_refs.places(self._state, self._alert)
        return SEVERITY_RANK[self._alert.severity] <= shown.rank and {*places} <= {*shown.places}

    def _is_behind(self, response: Response) -> bool:
        """Return whether the person was shown anything that has yet to be read here."""
        alert, shown = self._alert, response.shown
        if pair_refs.is_timed_by_clock(alert):
            return False
        return (
            self._shared.latest < (response.held_until or shown.through)
            or SEVERITY_RANK[alert.severity] < shown.rank
            or len(pair_refs.places(self._state, alert)) < len(shown.places)
        )

    def _time_of(self, response: Response) -> datetime:
        return min(response.at, self._now)
