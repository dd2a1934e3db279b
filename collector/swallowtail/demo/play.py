"""Sets the stage in a folder of its own, and runs the demo there."""

import os
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from swallowtail.alerting.lifecycle import resolve
from swallowtail.clock import system_clock
from swallowtail.config import ConfigFiles
from swallowtail.config.reload import LiveConfig
from swallowtail.demo import history
from swallowtail.errors import UsageError
from swallowtail.runtime.collector import Collector
from swallowtail.runtime.holding import hold_for_run
from swallowtail.runtime.ingest import ingest
from swallowtail.runtime.loop import Stop, on_signals
from swallowtail.runtime.run import run
from swallowtail.store.database import Store

_HERE = Path(__file__).parent
_INCIDENT = "A real application now damages its SQLite file, swallows the errors, and carries on."
_SETTINGS = """\
[server]
listen = "127.0.0.1:0"

[[sources]]
paths = ["logs"]

[audit]
paths = ["forum.py"]
"""


def play(*, once: bool, keep: Path | None, port: int | None) -> int:
    with ExitStack() as stack:
        folder = keep or stack.enter_context(TemporaryDirectory(prefix="swallowtail-demo-"))
        files = _set_stage(Path(folder).absolute(), port)
        stack.enter_context(on_signals(stop := Stop()))
        _narrate(f"Reading {history.DAYS} days of generated history.")
        failed = _ingest(files, stop, notify=False)
        if stop.is_set():
            return 1
        _close_the_past(files)
        if not once:
            run(files, (), stop, dashboard=True, started=partial(_start_forum, files, stack))
            return 0
        _narrate(_INCIDENT)
        subprocess.run([*_forum(files), "--once"], check=True)
        failed |= _ingest(files, stop, notify=True)
        _narrate(
            "That was one message for the whole incident. `swallowtail demo` adds the dashboard."
        )
        return int(failed)


def _set_stage(folder: Path, port: int | None) -> ConfigFiles:
    remedy = "Give the demo a new folder."
    try:
        if folder.exists() and any(folder.iterdir()):
            raise UsageError(f"{folder} is not empty. {remedy}")
        (folder / "logs").mkdir(parents=True)
    except OSError as error:
        raise UsageError(f"{folder}: {error.strerror}. {remedy}") from None
    dashboard = "" if port is None else f'\n[dashboard]\nlisten = "127.0.0.1:{port}"\n'
    (folder / "swallowtail.toml").write_text(_SETTINGS + dashboard)
    for name in ("tags.toml", "forum.py"):
        shutil.copy(_HERE / name, folder)
    history.write(folder / "logs", system_clock())
    return ConfigFiles.at(folder / "swallowtail.toml")


def _ingest(files: ConfigFiles, stop: Stop, *, notify: bool) -> bool:
    config = LiveConfig(files)
    with hold_for_run(config.current.data_dir, stop.is_set):
        problems = ingest(config, [], [], stop, lambda _: None, notify=notify).problems
    for problem in problems:
        _narrate(f"Problem: {problem}")
    return bool(problems)


def _close_the_past(files: ConfigFiles) -> None:
    """In the story, each earlier corruption was patched up and forgotten."""
    with closing(Store(files.load().data_dir.store)) as store, store.transaction() as tx:
        for alert in tx.state.open_alerts():
            if alert.specimen:
                note = "Generated history: the file was restored from a backup."
                resolve(tx.state, alert, "demo", note, system_clock())


def _forum(files: ConfigFiles) -> list[str]:
    return [sys.executable, "-P", "-m", "swallowtail.demo.forum", str(files.path.parent)]


def _start_forum(files: ConfigFiles, stack: ExitStack, collector: Collector) -> None:
    _narrate(f"The dashboard is at {collector.dashboard}")
    folder, programs = (shlex.quote(os.path.dirname(each)) for each in (files.path, sys.executable))
    _narrate(f"Commands work in another shell, after: cd {folder}; PATH={programs}:$PATH")
    _narrate(_INCIDENT)
    _narrate("Ctrl-C ends the demo.")
    forum = subprocess.Popen(_forum(files), stdin=subprocess.PIPE, start_new_session=True)
    stack.enter_context(forum)


def _narrate(text: str) -> None:
    print(f"demo: {text}", flush=True)
