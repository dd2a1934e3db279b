"""What reaches the collector over the network: a real shipper, and an OTLP sender."""

import json
import shutil
import subprocess
import threading
from datetime import UTC, datetime
from http.client import HTTPException

from tests.soak.writer import Writer
from tests.support.processes import COMMAND, fetch

SHIPPER_HOST, SENDER_HOST = "shipping", "sending"


class ShippingHost:
    """A host with logs of its own, and a `ship` process."""

    def __init__(self, folder, url, seed):
        self.folder, self._url = folder, url
        (folder / "logs").mkdir(parents=True)
        self.writer = Writer(folder / "logs", seed)
        self.process = None

    def start(self):
        command = [*COMMAND, "ship", "logs/*.log*", "--to", self._url, "--host", SHIPPER_HOST]
        with (self.folder / "stderr").open("ab") as stderr:
            self.process = subprocess.Popen(
                [*command, "--state", "state"], cwd=self.folder, stderr=stderr
            )

    def kill(self):
        self.process.kill()
        self.process.wait()

    def restart(self, *, wipe=False):
        assert self.process.poll() is None, (self.folder / "stderr").read_text()[-3000:]
        self.kill()
        if wipe and (self.folder / "state").exists():
            shutil.rmtree(self.folder / "state")
        self.start()


class Sender(threading.Thread):
    """Sends each record until it is acknowledged, and then forgets it, as an SDK does."""

    def __init__(self, url):
        super().__init__(daemon=True)
        self._url = f"{url}/v1/logs"
        self.stopping = threading.Event()
        self.acknowledged = {}  # by number: when it was sent, and when it was answered

    def run(self):
        while not self.stopping.wait(0.05):
            number, sent = len(self.acknowledged) + 1, datetime.now(UTC)
            while not self._send(number):
                self.stopping.wait(0.1)
                if self.stopping.is_set():
                    return
            self.acknowledged[number] = sent, datetime.now(UTC)

    def _send(self, number):
        record = {
            "eventName": "logo_fetch_failed",
            "attributes": _attributes({"n": number, "error": "no", "log.record.uid": number}),
        }
        resource = {"attributes": _attributes({"host.name": SENDER_HOST})}
        body = {"resourceLogs": [{"resource": resource, "scopeLogs": [{"logRecords": [record]}]}]}
        headers = {"Content-Type": "application/json"}
        try:
            return fetch(self._url, json.dumps(body).encode(), headers)[0] == 200
        except (OSError, HTTPException):  # domain: info - the collector has been killed
            return False


def _attributes(values):
    return [{"key": key, "value": {"stringValue": str(value)}} for key, value in values.items()]
