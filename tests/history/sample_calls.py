"""Every call that the archive answers, with arguments that reach each of its questions.

`make spark` compares their answers on the two engines. They suit an archive of `month_of_logs`.
"""

from datetime import timedelta


def sample_calls(api, now):
    """Return (call, parameters) pairs. `api` is asked only for an issue's id."""
    (issue,) = api.get("issues", search="in price")["issues"]
    id = issue["id"]
    # Neither end is a whole hour, so all of `daily`, `hourly` and `events` are read.
    since = (now - timedelta(days=8, minutes=17)).isoformat()
    until = (now - timedelta(days=1, minutes=43)).isoformat()
    return [
        ("count", {}),
        ("count", {"search": "no église ledger, IT'S gone"}),
        ("count", {"search": 'File "/app/shop/cart.py", line 12, … KeyError: 7'}),
        ("count", {"domain": "unregistered", "since": since, "until": until}),
        ("events", {"limit": 20, "issue": id, "oldest_first": True}),
        ("tags", {"since": "5d"}),
        ("issues", {"since": "2d", "service": "shop", "sort": "count"}),
        ("issue", {"id": id}),
        ("specimens", {}),
        ("view-events", {"since": "7d", "domain": "degrade-silently"}),
        ("view-heat", {"since": "365d", "zone": "Asia/Kolkata"}),
        ("view-subject", {"since": "7d", "tag": "logo_fetch_failed"}),
        ("view-issues", {"tab": "all", "host": "web-1"}),
        ("view-issue", {"issue": id, "since": "7d"}),
        ("view-corruption", {}),
        ("review", {"since": "7d", "handlers": True}),
        ("compare", {}),
        ("compare", {"candidate": "4d..", "environment": "production"}),
    ]
