"""`swallowtail run`: follow the sources, alert and serve, until told to stop."""

import socket
from collections.abc import Callable
from contextlib import ExitStack

from swallowtail.alerts.alert_views import dashboard_url
from swallowtail.api.http.listener import address_of, bind
from swallowtail.common.clock import system_clock
from swallowtail.common.errors import StoreDamagedError, SwallowtailError
from swallowtail.common.logs import log
from swallowtail.config.receivers import TERMINAL
from swallowtail.config.sources import Source
from swallowtail.config_loader import ConfigFiles
from swallowtail.config_loader.links import leave_out_links
from swallowtail.config_loader.reload import LiveConfig
from swallowtail.notify.self_monitoring import StallAlarm
from swallowtail.runtime.collector import Collector
from swallowtail.runtime.dashboard_process import DashboardProcess
from swallowtail.runtime.grpc_port import GrpcPort, holding_grpc_port
from swallowtail.runtime.lock import RepairCounter, hold_for_run
from swallowtail.runtime.loop import StopSignal, follow
from swallowtail.runtime.maintenance import maintaining
from swallowtail.runtime.serving import serving
from swallowtail.sources.files.watcher import FolderWatcher
from swallowtail.storage.recovery.repair import open_store

_LAST_WORDS = 15.0  # seconds for receivers to hear of a crash


def run(
    files: ConfigFiles,
    paths: tuple[str, ...],
    stop: StopSignal,
    *,
    dashboard: bool,
    started: Callable[[Collector], None] | None = None,
) -> None:
    """Run a collector on the configured sources and on `paths`. Repair its store if need be.

    `started` is called each time that a collector has opened the store and begun to serve.
    """
    config = LiveConfig(files)
    extra = (Source(paths=paths),) if paths else ()
    with hold_for_run(config.current.data_dir, stop.is_set), ExitStack() as stack:
        server = config.current.settings.server
        chosen = "listen" in server.model_fields_set
        listening = stack.enter_context(bind(server.listen, "server.listen", chosen=chosen))
        grpc = stack.enter_context(holding_grpc_port(server))
        if dashboard:
            stack.callback(_start_dashboard(config, files).stop)
        else:
            leave_out_links(config)
        repairs = RepairCounter()
        while not stop.is_set():
            try:
                with ExitStack() as resources:
                    collector = _open(config, extra, resources)
                    collector.dashboard = dashboard_url(config.current) or None
                    _follow(collector, listening, grpc, stop, started)
            except StoreDamagedError as error:  # domain: info - opening it again repairs and alerts
                if repairs.is_hopeless():
                    # The alerts about the repairs may never have left the store.
                    alarm = StallAlarm(system_clock)
                    cause = f"it has stopped, because its store keeps being damaged: {error.cause}"
                    alarm.stalled(config.current, cause)
                    alarm.wait(_LAST_WORDS)
                    raise
    log.info("collector_stopped")


def _open(config: LiveConfig, extra: tuple[Source, ...], resources: ExitStack) -> Collector:
    store = open_store(config.current, system_clock())
    resources.callback(store.close)
    collector = Collector(config, store, system_clock, extra=extra, trends_aside=True)
    resources.callback(collector.close)
    return collector


def _follow(
    collector: Collector,
    listening: socket.socket,
    grpc: GrpcPort,
    stop: StopSignal,
    started: Callable[[Collector], None] | None,
) -> None:
    """Serve and read until told to stop. Tell the receivers of a crash before it is raised."""
    watcher = FolderWatcher(collector.wake, str(collector.config.data_dir.path))
    try:
        with serving(collector, listening, grpc=grpc) as url, maintaining(collector):
            _announce(collector, url, grpc)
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


def _start_dashboard(config: LiveConfig, files: ConfigFiles) -> DashboardProcess:
    """Start the dashboard on a free address, which the links in notices then use."""
    settings = config.current.settings.dashboard
    chosen = "listen" in settings.model_fields_set
    with bind(settings.listen, "dashboard.listen", chosen=chosen) as probe:
        address = address_of(probe)
    config.pin(dashboard=settings.model_copy(update={"listen": address}))
    child = DashboardProcess(config.current, files.path, address)
    config.on_new_login = child.restart
    return child


def _announce(collector: Collector, url: str, grpc: GrpcPort) -> None:
    config = collector.config
    about = {"api": url, "dashboard": collector.dashboard or "off", "data": config.data_dir.path}
    log.info(
        "collector_started", **about, grpc=grpc.address or "off", tags=len(config.registry.tags)
    )
    if not collector.followed:
        advice = "only shippers and OTLP are heard; name a file, or add [[sources]]"
        log.warning("no_source_configured", advice=advice)
    for warning in config.warnings():
        log.warning("config_doubtful", advice=warning)
    if config.owner("default").notify == (TERMINAL,):
        log.info(
            "no_receiver_configured",
            notifications=f"go to this terminal and to {config.data_dir.notifications}",
        )
