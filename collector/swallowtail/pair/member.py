"""One collector's half of a pair: it offers its own standings, and follows its peer's.

The link's threads call `answer` and `exchange`. The collector's loop calls `view` and `publish`.
"""

import dataclasses
import secrets
import socket
import threading
import time
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from swallowtail import __version__
from swallowtail.alerts.pair import standings
from swallowtail.alerts.pair.holding import HeldNotices
from swallowtail.common.clock import Clock
from swallowtail.config import Config
from swallowtail.config.pair import Pair
from swallowtail.model.alerts import Alert
from swallowtail.model.pair import PairOut, PeerView, Pulse, SharedName, Standing
from swallowtail.model.state import State
from swallowtail.notify.outbox import Outbox
from swallowtail.pair.digests import registry_digest, routing_digest
from swallowtail.pair.feed import FeedPage, OwnStandings, PeerStandings
from swallowtail.pair.link import PeerError
from swallowtail.pair.watch import PeerWatch
from swallowtail.storage.archive import progress
from swallowtail.store import resolved_alerts
from swallowtail.store.database import Store
from swallowtail.store.transaction import Transaction

_RESOLVED_AT_START = 5000  # the latest; a peer that has been away may yet read their events
_MOST_ASKED = 1000
_UNREACHED_FOR = timedelta(hours=1)  # unless a delivery works before


class PulseQuestion(Struct, kw_only=True):
    """Asks for the peer's pulse, and for the standings that have changed."""

    run: str = ""  # the peer's, as last heard. The numbers of another run mean nothing.
    after: int = 0
    about: list[tuple[SharedName, datetime]] = field(default_factory=list)  # for its next step


class PulseAnswer(Struct, kw_only=True):
    pulse: Pulse
    page: FeedPage = field(default_factory=FeedPage)


class PairMember:
    """`seconds` is a monotonic clock, by which the peer is judged whatever the date does."""

    def __init__(
        self,
        settings: Pair,
        config: Config,
        clock: Clock,
        wake: Callable[[], None],
        seconds: Callable[[], float] = time.monotonic,
    ) -> None:
        self.settings = settings
        self._clock = clock
        self._wake = wake
        self._seconds = seconds
        run = secrets.token_hex(8)
        self.watch = PeerWatch(settings=settings, run=run, started=seconds())
        self._pulse = Pulse(
            run=run,
            role=settings.role,
            time=clock(),
            started=clock(),
            host=socket.gethostname(),
            version=__version__,
            name=settings.id,
            registry=config.derived(registry_digest),
            routing=config.derived(routing_digest),
        )
        self._published = seconds()
        self._own = OwnStandings()
        self._theirs = PeerStandings()
        self._through = 0  # the number of the peer's latest change that has arrived
        self._asking: list[tuple[SharedName, datetime]] = []
        self._asked: list[tuple[SharedName, datetime]] = []
        self._doubted_since: float | None = None
        self._back_at = clock()  # the end of its latest absence: a start, or a freeze
        self._heard_at: datetime | None = None
        self._unreached: dict[str, datetime] = {}  # since when, by receiver
        self._has_left = threading.Event()
        # Whether notices must also wait for another exchange, such as that of people's actions.
        self.also_awaited: Callable[[], bool] = lambda: False
        self.held = 0  # how many notices wait for the peer

    # The link's threads

    def answer(self, question: PulseQuestion) -> PulseAnswer:
        """Answer the peer from memory, so that a loop or a store that hangs shows as such."""
        if question.about:
            self._asked = question.about[:_MOST_ASKED]
        pulse = replace(self._pulse, idle=self._seconds() - self._published)
        after = question.after if question.run == pulse.run else 0
        page = self._own.page(after)
        if pulse.is_leaving and not page.has_more:
            self._has_left.set()
        return PulseAnswer(pulse=pulse, page=page)

    def exchange(self, ask: Callable[[PulseQuestion], PulseAnswer]) -> None:
        """Ask the peer for its pulse, and for all the standings that have changed."""
        was_fresh = self.watch.is_fresh(self._seconds())
        if not was_fresh:
            self._back_at = self._clock()
        has_news = False
        while True:
            known = self.watch.pulse
            run = known.run if known else ""
            sent = self._seconds()
            try:
                answer = ask(PulseQuestion(run=run, after=self._through, about=self._asking))
            except PeerError as error:  # domain: info - a peer that stays away is an alert
                self.watch = self.watch.failed(str(error), sent, self._seconds())
                break
            if answer.pulse.run != run:
                self._theirs.forget_open()
            self._theirs.add(_readable(answer.page))
            self._through = answer.page.through
            self._heard_at = self._clock()
            has_more = answer.page.has_more
            has_news = has_news or bool(answer.page.standings)
            pulse = answer.pulse
            if has_more and known:  # or a delivery whose end is on a later page would look stuck
                pulse = replace(pulse, time=known.time)
            self.watch = self.watch.answered(pulse, self._pulse, sent, is_whole=not has_more)
            if not has_more:
                break
        if has_news or not was_fresh:
            self._wake()

    # The collector's loop

    def view(self) -> PeerView | None:
        """Return what is known of the peer, or None if it is no peer and must be disregarded."""
        watch, now = self.watch, self._seconds()
        if watch.mismatch:
            return None
        return PeerView(
            role=self.settings.role,
            patience=self.settings.takeover_after,
            standings=self._theirs,
            pulse=watch.pulse,
            trouble=watch.absence(now),
            is_current=self._is_current(watch, now),
        )

    def view_with_changes(self) -> PeerView | None:
        """Return the same, with the standings that have arrived since this was last called."""
        view = self.view()
        changed = self._theirs.take_changed()
        return view and dataclasses.replace(view, changed=changed)

    def left_to_peer(self) -> tuple[datetime, datetime] | None:
        """Return the span in which the peer was running, up to this collector's latest return."""
        watch = self.watch
        if watch.pulse is None or watch.pulse.started is None or watch.mismatch:
            return None
        if watch.is_fresh(self._seconds()):
            return watch.pulse.started, self._back_at
        return watch.pulse.started, self._clock()

    def faults(self) -> Iterator[tuple[str, str | None]]:
        """Yield each fault of the pair by its subject, with None for one that is over."""
        watch, now = self.watch, self._seconds()
        # After a freeze of its own, a collector knows nothing against its peer.
        if self._is_current(watch, now):
            yield from watch.faults(self._pulse, now)

    def publish(self, store: Store, config: Config, outbox: Outbox) -> None:
        """Offer the peer what has been committed. This is the sign that the loop makes progress."""
        with store.transaction() as tx:
            self._own.offer(self._changed_standings(tx, config))
            held = tx.state.derived(HeldNotices)
            view = self.view()
            if view and self.settings.role == "standby":
                self._asking = held.unanswered(view)[:_MOST_ASKED]
            if view and view.pulse:
                _note_archive_name(tx.state, view.pulse.archive_store)
            self.held = len(held.waits)
            self._pulse = replace(
                self._pulse,
                time=self._clock(),
                stalled=None,
                archive_store=progress.store_name(tx.state),
                registry=config.derived(registry_digest),
                routing=config.derived(routing_digest),
            )
            self._note_deliveries(tx.state, outbox)
        self._published = self._seconds()

    def stalled(self, cause: str) -> None:
        """Let the peer know that events cannot be stored, until the next `publish`."""
        self._pulse = replace(self._pulse, stalled=cause)

    def take_leave(self) -> None:
        """Wait a moment for the peer to ask once more, and to hear that this one is stopping."""
        self._pulse = replace(self._pulse, is_leaving=True)
        if not (self.watch.error or self.watch.mismatch):
            self._has_left.wait(2 * self.settings.interval.total_seconds())

    def describe(self) -> PairOut:
        """Return what `status` says of the pair. Any thread may call it."""
        watch = self.watch
        pulse = watch.pulse
        trouble = watch.mismatch or watch.absence(self._seconds())
        return PairOut(
            role=self.settings.role,
            peer=self.settings.peer,
            peer_ok=pulse is not None and trouble is None,
            peer_state=trouble or ("is well" if pulse else "has not answered yet"),
            sending=self.settings.role == "primary" or trouble is not None,
            held=self.held,
            peer_host=pulse.host if pulse else None,
            peer_role=pulse.role if pulse else None,
            peer_version=pulse.version if pulse else None,
            last_heard=self._heard_at,
        )

    def _is_current(self, watch: PeerWatch, now: float) -> bool:
        """Return False while notices wait for word from the peer, which is never for long."""
        if watch.is_fresh(now) and (watch.error or not self.also_awaited()):
            self._doubted_since = None
            return True
        if self._doubted_since is None:
            self._doubted_since = now
        return now - self._doubted_since >= watch.longest_doubt

    def _changed_standings(self, tx: Transaction, config: Config) -> list[Standing]:
        state = tx.state
        found = [standings.standing_of(state, config, each) for each in _changed_alerts(tx)]
        asked, self._asked = self._asked, []
        found += [standings.look_up(state, config, name, around) for name, around in asked]
        return list(filter(None, found))

    def _note_deliveries(self, state: State, outbox: Outbox) -> None:
        now = self._clock()
        delivered_at = outbox.delivered_at()
        for receiver, since in outbox.waiting_since(state).items():
            if now - since >= self.settings.takeover_after:
                self._unreached[receiver] = now
        # It stays so when the peer has stepped in, since the queue is then empty but no better.
        self._unreached = {
            receiver: since
            for receiver, since in self._unreached.items()
            if delivered_at.get(receiver, since) <= since and now - since < _UNREACHED_FOR
        }
        self._pulse = replace(
            self._pulse,
            delivered_at=delivered_at,
            failing=outbox.failing(),
            unreached=sorted(self._unreached),
        )


def _changed_alerts(tx: Transaction) -> list[Alert]:
    """Return the alerts whose standing may have changed. In a state just loaded, that is all."""
    state = tx.state
    changed, owed = state.alerts.unshared, state.outbox.unshared
    state.alerts.unshared, state.outbox.unshared = {}, set()
    if changed is None or owed is None:
        alerts = [*resolved_alerts.latest(tx.reading, _RESOLVED_AT_START), *state.alerts]
        state.issues.preload({each.issue for each in alerts if each.issue})
        return alerts
    return [*changed.values(), *filter(None, map(state.alerts.get, owed - changed.keys()))]


def _note_archive_name(state: State, name: str | None) -> None:
    """Record the peer's name in the archive, which then counts the two as one."""
    if name and not progress.knows_peer(state, name):
        progress.note_peer(state, name)


def _readable(page: FeedPage) -> Iterator[Standing]:
    for text in page.standings:
        try:
            yield msgspec.json.decode(text, type=Standing)
        except msgspec.ValidationError:  # domain: degrade-silently - its notice is then sent twice
            continue
