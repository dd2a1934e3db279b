"""`swallowtail ingest`, when no collector is running: read once, alert, deliver, exit."""

import sys
import time
from collections.abc import Callable
from contextlib import ExitStack

from swallowtail.clock import system_clock
from swallowtail.config import ConfigFiles
from swallowtail.config.reload import LiveConfig
from swallowtail.errors import StoreDamagedError, StoreError
from swallowtail.logs import log
from swallowtail.model.outputs import JobOut
from swallowtail.pipeline import Work, commit
from swallowtail.runtime.collector import Collector
from swallowtail.runtime.holding import replace_damaged
from swallowtail.runtime.loop import Stop, collect_less, pause
from swallowtail.store.database import Store
from swallowtail.text import plural

DELIVERY_PATIENCE = 15.0


def ingest(
    config: LiveConfig,
    paths: list[str],
    pipes: list[str],
    stop: Stop,
    show: Callable[[JobOut], None],
    *,
    notify: bool,
) -> JobOut:
    """The caller holds the store's lock."""
    problems = []
    with ExitStack() as stack:
        try:
            collector = _open(config, Store(config.current.data_dir.store), stack)
        except StoreDamagedError as error:  # domain: fail-loudly - the new store alerts on it
            log.critical("store_damaged", error=error.cause)
            stack.close()
            collector = _open(config, replace_damaged(config.current, error, system_clock()), stack)
            problems.append("the store was damaged; it has been set aside, and a new one started")
        stop.wake = collector.wake
        collect_less()
        sys.setswitchinterval(0.0005)  # the reader must not wait long for the writer's rules
        try:
            out = _read(
                collector, collector.submit(paths, pipes, notify=notify).id, stop, show, stack
            )
        except StoreError as error:
            if notify:
                collector.alarm.stalled(config.current, str(error))
                collector.alarm.wait(DELIVERY_PATIENCE)
            raise
        if not out.done:
            problems.append("stopped before the end; run it again to go on from here")
        elif notify:
            problems += deliver(collector, stop)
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


def _open(config: LiveConfig, store: Store, stack: ExitStack) -> Collector:
    stack.callback(store.close)
    collector = Collector(config, store, system_clock, resident=False)
    stack.callback(collector.close)
    return collector


def _read(
    collector: Collector, id: str, stop: Stop, show: Callable[[JobOut], None], stack: ExitStack
) -> JobOut:
    is_serving = False
    while True:
        collector.woken.clear()
        collector.step(thorough=False)
        if is_stopped := stop.is_set():
            collector.store_what_is_read()
        out = collector.job(id)
        assert out is not None
        show(out)
        if out.done or is_stopped:
            return out
        if not is_serving and collector.config.data_dir.is_endpoint_wanted:
            from swallowtail.runtime.serving import serving

            stack.enter_context(serving(collector))
            is_serving = True
        if not collector.has_more:
            collector.woken.wait(0.2 if collector.shipper.has_streams else 0)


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
