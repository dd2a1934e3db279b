"""A whole collector in the test's own process: real files, DuckDB and HTTP, and a fake clock."""

import json
from datetime import UTC, datetime, timedelta

from swallowtail.cli.access import Local, all_events
from swallowtail.config import ConfigFiles
from swallowtail.config.reload import LiveConfig
from swallowtail.keeping.recovery import open_store
from swallowtail.runtime.collector import Collector
from swallowtail.service import Service
from swallowtail.sources.tail import CHUNK

START = datetime(2026, 5, 4, 12, tzinfo=UTC)
SETTINGS = """
[[sources]]
paths = ["logs/*.log"]
host = "web-1"
timezone = "UTC"

[receivers.ops]
type = "webhook"
url = "{url}/ops"
"""
REGISTRY = """
[tags.ledger_open_failed]
domain = "fail-loudly"
owner = "billing"

[tags.invoice_entry_failed]
domain = "never-lose-data"
entity = "invoice"

[tags.logo_fetch_failed]
domain = "degrade-silently"

[tags.tick]
domain = "info"
"""


class World:
    def __init__(self, folder, inbox):
        self.folder, self.inbox = folder, inbox
        self.logs = folder / "logs"
        self.logs.mkdir()
        self.now = START
        self.chunk = CHUNK
        self.collector = None
        self.configure(SETTINGS, REGISTRY)

    def configure(self, settings=None, registry=None):
        if settings is not None:
            (self.folder / "swallowtail.toml").write_text(settings.replace("{url}", self.inbox.url))
        if registry is not None:
            (self.folder / "tags.toml").write_text(registry)
        if self.collector:
            self.collector.live_config.refresh()  # an edit is loaded at its second sighting
            self.step()

    def open(self):
        """Start without taking a step."""
        config = LiveConfig(ConfigFiles.at(self.folder / "swallowtail.toml"))
        config.current.data_dir.create()
        store = open_store(config.current, self.now)
        self.collector = Collector(config, store, lambda: self.now, chunk=self.chunk)
        service = Service(store, lambda: config.current, lambda: self.now, self.collector)
        self.api = Local(service)

    def start(self):
        self.open()
        self.step()

    def stop(self):
        if self.collector:
            self.collector.close()
            self.collector.store.close()
            self.collector = None

    def restart(self):
        self.stop()
        self.start()

    def step(self):
        """Until nothing more happens without the clock moving."""
        if self.collector is None:
            self.open()
        for _ in range(5000):
            self.collector.step()
            if not (self.collector.has_more or self.collector.outbox.is_busy):
                return
            self.collector.outbox.wait(30)
        raise AssertionError("the collector never came to rest")

    def advance(self, every=None, **span):
        end = self.now + timedelta(**span)
        while self.now < end:
            self.now = min(self.now + every, end) if every else end
            self.step()

    def line(self, tag, **fields):
        return json.dumps({"ts": self.now.isoformat(), "event": tag, **fields}) + "\n"

    def write(self, text, file="app.log"):
        with (self.logs / file).open("ab") as log:
            log.write(text.encode() if isinstance(text, str) else text)

    def log(self, tag, times=1, file="app.log", **fields):
        self.write(self.line(tag, **fields) * times, file)
        self.step()

    def events(self, **filters):
        """In the order in which they were stored."""
        return sorted(all_events(self.api, **filters), key=lambda event: event["id"])

    def alerts(self, rule=None):
        return [alert for alert in self.api.get("alerts") if rule in (None, alert["rule"])]

    def alert(self, rule):
        (alert,) = self.alerts(rule)
        return alert

    def act(self, action, **params):
        answer = self.api.post(action, **params)
        self.step()
        return answer

    def status(self):
        return self.api.get("status")

    def ledger(self, file="app.log"):
        return next(each for each in self.status()["sources"] if each["source"].endswith(file))

    def messages(self, receiver="ops"):
        return [each.json for each in self.inbox.accepted if each.path == f"/{receiver}"]

    def told(self, receiver="ops"):
        """Each message as its alerts' rules and reasons."""
        return [
            [f"{alert['rule']} {alert['reason']}" for alert in message["alerts"]]
            for message in self.messages(receiver)
        ]
