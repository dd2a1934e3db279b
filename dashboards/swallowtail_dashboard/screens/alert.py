"""One alert: where on-call lands from a notification. Opening it changes nothing."""

import glob

from swallowtail_dashboard import actions, controls
from swallowtail_dashboard.charts import Data
from swallowtail_dashboard.place import around
from swallowtail_dashboard.visit import Visit


def show(visit: Visit, id: str) -> None:
    controls.heading(visit, id.upper(), ranged=False, under="alerts")
    data = visit.ask("view-alert", id=id)
    alert = data["alert"]
    scopes = _silence_scopes(alert)
    visit.show_forms("alert_head", actions.handle, data=data, alert=alert, scopes=scopes)
    visit.show("alert", data=data, alert=alert, events=_events_link(visit, data))


def _silence_scopes(alert: Data) -> dict[str, dict[str, str]]:
    """Return the matchers of each silence that would cover the alert, by label, narrowest first."""
    scopes = {}
    if alert["state"] != "resolved":
        scopes["This alert, until it has news"] = {"id": alert["ref"]}
    tag = alert["tag"]
    # A silence for one host does not hide an alert that is on several.
    host = alert["hosts"][0] if len(alert["hosts"]) == 1 else None
    if tag and host:
        scopes[f"This tag on this host: {tag} on {host}"] = _literally(tag=tag, host=host)
    if tag:
        scopes[f"Every alert of its tag: {tag}"] = _literally(tag=tag)
    if host:
        scopes[f"Every alert of its host: {host}"] = _literally(host=host)
    return scopes


def _literally(**values: str) -> dict[str, str]:
    """Matchers are patterns, and a name may hold a "*" or a "["."""
    return {key: glob.escape(value) for key, value in values.items()}


def _events_link(visit: Visit, data: Data) -> str | None:
    alert = data["alert"]
    if alert["rule"].startswith("corruption") and alert["specimen"]:
        which = {"specimen": alert["specimen"]}
    elif alert["rule"].startswith("corruption"):
        which = {"show": "corruption", "host": next(iter(alert["hosts"]), None)}
    elif alert["tag"] or data["fingerprint"]:
        which = {"tag": alert["tag"], "fingerprint": data["fingerprint"]}
    else:
        return None
    return visit.place.link("events", **which, **around(alert))
