"""`swallowtail run`: follow the sources, alert and serve, until told to stop."""

import socket
from collections.abc import Callable
from contextlib import ExitStack

from swallowtail.alerting.reports import dashboard_url
from swallowtail.clock import system_clock
from swallowtail.config import ConfigFiles
from swallowtail.config.links import leave_out_links
from swallowtail.config.receivers import TERMINAL
from swallowtail.config.reload import LiveConfig
from swallowtail.config.sources import Source
from swallowtail.errors import StoreDamagedError, SwallowtailError
from swallowtail.keeping.recovery import open_store
from swallowtail.logs import log
from swallowtail.runtime.collector import Collector
from swallowtail.runtime.dashboard import DashboardChild
from swallowtail.runtime.holding import Repairs, hold_for_run
from swallowtail.runtime.keeping import keeping
from swallowtail.runtime.loop import Stop, follow
from swallowtail.runtime.serving import serving
from swallowtail.server.listener import address_of, bind
from swallowtail.sources.watcher import Watcher

_LAST_WORDS = 15.0  # seconds for receivers to hear of a crash


def run(
    files: ConfigFiles,
    paths: tuple[str, ...],
    stop: Stop,
    *,
    dashboard: bool,
    started: Callable[[Collector], None] | None = None,
) -> None:
    config = LiveConfig(files)
    extra = (Source(paths=paths),) if paths else ()
    with hold_for_run(config.current.data_dir, stop.is_set), ExitStack() as stack:
        server = config.current.settings.server
        chosen = "listen" in server.model_fields_set
        listening = stack.enter_context(bind(server.listen, "server.listen", chosen=chosen))
        if dashboard:
            stack.callback(_start_dashboard(config, files).stop)
        else:
            leave_out_links(config)
        repairs = Repairs()
        while not stop.is_set():
            try:
                with ExitStack() as life:
                    collector = _open(config, extra, life)
                    collector.dashboard = dashboard_url(config.current) or None
                    _follow(collector, listening, stop, started)
            except StoreDamagedError:  # domain: info - opening it again mends it, logs and alerts
                if repairs.is_hopeless():
                    raise
    log.info("collector_stopped")


def _open(config: LiveConfig, extra: tuple[Source, ...], life: ExitStack) -> Collector:
    store = open_store(config.current, system_clock())
    life.callback(store.close)
    collector = Collector(config, store, system_clock, extra=extra)
    life.callback(collector.close)
    return collector


def _follow(
    collector: Collector,
    listening: socket.socket,
    stop: Stop,
    started: Callable[[Collector], None] | None,
) -> None:
    watcher = Watcher(collector.wake, str(collector.config.data_dir.path))
    try:
        with serving(collector, listening) as url, keeping(collector):
            _announce(collector, url)
            if started:
                started(collector)
            follow(collector, stop, watcher)
    except Exception as error:
        if not isinstance(error, SwallowtailError):
            # What was read may be ahead of what was stored, so only a new start is safe.
            collector.alarm.stalled(collector.config, f"it has crashed with {error!r}")
            collector.alarm.wait(_LAST_WORDS)
        raise
    finally:
        watcher.close()


def _start_dashboard(config: LiveConfig, files: ConfigFiles) -> DashboardChild:
    settings = config.current.settings.dashboard
    chosen = "listen" in settings.model_fields_set
    with bind(settings.listen, "dashboard.listen", chosen=chosen) as probe:
        address = address_of(probe)
    config.pin(dashboard=settings.model_copy(update={"listen": address}))
    child = DashboardChild(config.current, files.path, address)
    config.on_new_login = child.restart
    return child


def _announce(collector: Collector, url: str) -> None:
    config = collector.config
    about = {"api": url, "dashboard": collector.dashboard or "off", "data": config.data_dir.path}
    log.info("collector_started", **about, tags=len(config.registry.tags))
    if not collector.describe().following:
        advice = "only shippers and OTLP are heard; name a file, or add [[sources]]"
        log.warning("no_source_configured", advice=advice)
    for warning in config.warnings():
        log.warning("config_doubtful", advice=warning)
    if config.owner("default").notify == (TERMINAL,):
        log.info(
            "no_receiver_configured",
            notifications=f"go to this terminal and to {config.data_dir.notifications}",
        )
