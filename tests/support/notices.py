"""Notices to send, ordinary and awkward."""

from datetime import UTC, datetime, timedelta

from swallowtail.model.notices import AlertReport, Notice

NOW = datetime(2026, 5, 1, 3, 0, tzinfo=UTC)
LAST_LINE = "sqlite3.DatabaseError: database disk image is malformed"
TRACEBACK = (
    "Traceback (most recent call last):\n"
    + '  File "/srv/forum/job.py", line 12, in <module>\n    run(a < b & c)\n' * 150
    + LAST_LINE
)
HOSTILE = (
    "<!channel> @everyone <@123> ![x](http://a.invalid/x.png) <http://a.invalid|y> ``` `` "
    "<module> & 🦋\x1b[2J\r\nBcc: spy@a.invalid\n.\n=?utf-8?q?=0ABcc:_spy@a.invalid?="
)


def report(number=17, **changes):
    values = {
        "id": f"A{number}",
        "incident": f"A{number}",
        "url": f"https://swallowtail.example.com/alert?id=A{number}",
        "rule": "loud",
        "severity": "critical",
        "state": "firing",
        "reason": "first",
        "tag": "ledger_open_failed",
        "domain": "fail-loudly",
        "owner": "billing",
        "count": 41,
        "hosts": ["web-1"],
        "services": ["forum"],
        "first_seen": NOW - timedelta(minutes=20),
        "last_seen": NOW,
        "summary": "ledger_open_failed is failing",
    }
    return AlertReport(**values | changes)


def notice(*alerts, **changes):
    values = {"id": "N1", "owner": "billing", "time": NOW, "alerts": list(alerts or [report()])}
    return Notice(**values | changes)


def filled(text, number=17, many=1, **changes):
    """An alert with `text` wherever log text can be."""
    texts = dict.fromkeys(["summary", "tag", "at_risk", "sample", "runbook", "changed_by"], text)
    lists = {key: [f"{text}{n}" for n in range(many)] for key in ("hosts", "services", "details")}
    return report(number, **texts | lists | {"traceback": f"{text}\n{text}"} | changes)


def storm(size=500):
    return notice(*(report(number, traceback=TRACEBACK) for number in range(1, size + 1)))
