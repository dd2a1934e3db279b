"""`swallowtail ingest`, when it holds the store itself: read once, alert, deliver, exit.

Meanwhile it reads for other ingests too. When it leaves, each of those pauses its pipes between
two records, and goes on with whoever holds the store next.
"""

import sys
import time
from collections.abc import Callable
from contextlib import ExitStack

from swallowtail.alerting.dispatch import waiting_for_a_window
from swallowtail.clock import system_clock
from swallowtail.config import ConfigFiles
from swallowtail.config.reload import LiveConfig
from swallowtail.errors import StoreDamagedError, StoreError
from swallowtail.keeping.recovery import open_store
from swallowtail.logs import log
from swallowtail.model.outputs import JobOut
from swallowtail.pipeline import Work, commit
from swallowtail.runtime.collector import Collector
from swallowtail.runtime.loop import Stop, collect_less, pause
from swallowtail.sources.inlet import Inlet
from swallowtail.store.database import Store
from swallowtail.text import plural

DELIVERY_PATIENCE = 15.0
_LEAVING_PATIENCE = 10.0  # seconds without progress, for another ingest to close its pipes
_IDLE_WAIT = 0.2


def ingest(
    config: LiveConfig,
    paths: list[str],
    inlets: list[Inlet],
    stop: Stop,
    show: Callable[[JobOut], None],
    *,
    notify: bool,
) -> JobOut:
    """The caller holds the store's lock. If the result is `leaving`, more is to be read."""
    problems = []
    with ExitStack() as stack:
        try:
            collector = _open(config, stack)
        except StoreDamagedError:  # domain: info - opening it again mends it, logs and alerts
            stack.close()
            collector = _open(config, stack)
        if collector.store.was_mended:
            problems.append("the store was damaged; `swallowtail status` shows what is missing")
        stop.wake, collector.is_muted = collector.wake, not notify
        collect_less()
        sys.setswitchinterval(0.0005)  # the reader must not wait long for the writer's rules
        try:
            id = collector.read_once(paths, inlets, notify=notify).id
            _read(collector, id, stop, show, stack, yields=bool(inlets))
            has_successor = _leave(collector, id, inlets)
        except StoreError as error:
            if notify:
                collector.alarm.stalled(config.current, str(error))
                collector.alarm.wait(DELIVERY_PATIENCE)
            raise
        out = collector.job(id)
        assert out is not None
        if stop.is_set() and out.leaving:
            problems.append("stopped before the end; run it again to go on from here")
            out.leaving = False
        elif notify and not (out.leaving or has_successor):
            problems += deliver(collector, stop)
            if held := waiting_for_a_window(collector.store.state()):
                advice = "a storm window holds them; the next run or ingest after it sends them"
                log.warning("notices_held_back", alerts=len(held), advice=advice)
        out.problems += problems
        return out


def pass_on_changes(files: ConfigFiles, store: Store) -> list[str]:
    """Deliver an acknowledgement or a resolution to the receivers that mirror them."""
    config = files.load(credentials=False)
    changed = [alert for alert in store.state().alerts if alert.due in ("acknowledged", "resolved")]
    if not any(config.keeps_state(name) for alert in changed for name in alert.told):
        return []
    collector = Collector(LiveConfig(files), store, system_clock, resident=False)
    commit(store, collector.config, Work(), system_clock())
    return deliver(collector, Stop())


def _open(config: LiveConfig, stack: ExitStack) -> Collector:
    store = open_store(config.current, system_clock())
    stack.callback(store.close)
    collector = Collector(config, store, system_clock, resident=False)
    stack.callback(collector.close)
    return collector


def _read(
    collector: Collector,
    id: str,
    stop: Stop,
    show: Callable[[JobOut], None],
    stack: ExitStack,
    *,
    yields: bool,
) -> None:
    """Read until our own job is done, or it is time to leave. One that `yields` may never end."""
    folder, is_serving = collector.config.data_dir, False
    while True:
        _step(collector)
        out = collector.job(id)
        assert out is not None
        show(out)
        is_asked = collector.jobs.is_leaving or (yields and folder.is_store_wanted)
        if out.done or stop.is_set() or is_asked:
            return
        if not is_serving and folder.is_endpoint_wanted:
            from swallowtail.runtime.serving import serving

            stack.enter_context(serving(collector))
            is_serving = True
        if not collector.has_more:
            collector.woken.wait(_IDLE_WAIT if collector.shipper.has_streams else 0)


def _step(collector: Collector) -> None:
    collector.woken.clear()
    is_busy = collector.has_more or collector.shipper.has_streams
    collector.step(thorough=False, touched=() if is_busy else None)


def _leave(collector: Collector, id: str, inlets: list[Inlet]) -> bool:
    """Store what is in the pipes. Return whether another ingest goes on, and will deliver."""
    jobs = collector.jobs
    collector.begin_to_leave()
    for inlet in inlets:
        inlet.pause()
    others = [job for job in jobs.uncollected if job.out.id != id]
    deadline = time.monotonic() + _LEAVING_PATIENCE
    while jobs.active or jobs.has_waiting or not all(job.is_collected for job in others):
        if collector.has_more:
            deadline = time.monotonic() + _LEAVING_PATIENCE
        elif not collector.woken.wait(0.05) and time.monotonic() > deadline:
            break
        _step(collector)
    return any(job.notify and job.out.leaving and job.is_collected for job in others)


def deliver(collector: Collector, stop: Stop) -> list[str]:
    """Try for a short while. What is still owed then stays owed, for the next run or ingest."""
    deadline, outbox = time.monotonic() + DELIVERY_PATIENCE, collector.outbox
    while not stop.is_set():
        collector.woken.clear()
        outbox.step(collector.config)
        wait = (outbox.next_due - system_clock()).total_seconds() if outbox.next_due else None
        if not outbox.is_busy and (wait is None or time.monotonic() + wait > deadline):
            break
        collector.woken.wait(pause(collector))
    owed = list(collector.store.state().outbox)
    errors = {each.receiver: each.error for each in reversed(owed)}
    return [
        f"{plural(sum(each.receiver == name for each in owed), 'notification')} to {name} "
        f"will be tried again by the next run or ingest: {error or 'not yet tried'}"
        for name, error in errors.items()
    ]
