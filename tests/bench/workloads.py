"""Seeded logs for the benchmarks. Each writer returns how many events its log holds."""

import json
import random
from datetime import UTC, datetime, timedelta

_THINGS = ["invoice", "avatar", "search", "webhook", "digest", "export", "session", "ledger"]
_ACTIONS = ["fetch", "write", "sweep", "sync", "render"]
TAGS = [f"{thing}_{action}_failed" for thing in _THINGS for action in _ACTIONS]
_DOMAINS = ["fail-loudly"] * 2 + ["never-lose-data"] * 6 + ["degrade-silently"] * 32
REGISTRY = "".join(
    f'[tags.{tag}]\ndomain = "{domain}"\n' + 'entity = "user_id"\n' * (domain == "never-lose-data")
    for tag, domain in zip(TAGS, _DOMAINS, strict=True)
)
_ERRORS = [
    *(
        "timed out after {} ms",
        "connection reset by peer",
        "no row with id {}",
        "upstream said 503",
    ),
    *("cannot open /srv/cache/{}.bin", "database is locked", "quota of {} used up"),
]
_PAGES = ["/posts/{}", "/users/{}/feed", "/search?q=topic+{}", "/static/app.{}.js"]
_SERVICES = ["forum", "mailer", "indexer", "billing"]
_SPAN = timedelta(days=2)


def _moments(lines):
    start, step = datetime.now(UTC) - _SPAN, _SPAN / lines
    return (start + step * number for number in range(lines))


def _record(rng, time, share):
    record = {
        "ts": time.isoformat(timespec="milliseconds").replace("+00:00", "Z"),
        "level": "info",
        "host": f"web-{rng.randrange(4)}",
        "service": rng.choice(_SERVICES),
    }
    if rng.random() < share:
        error = rng.choice(_ERRORS).format(rng.randrange(100_000))
        return record | {"event": rng.choice(TAGS), "user_id": rng.randrange(5000), "error": error}
    page = rng.choice(_PAGES).format(rng.randrange(100_000))
    return record | {"event": "request", "path": page, "status": 200, "ms": rng.randrange(900)}


def json_lines(path, lines, share, seed=1):
    rng, events = random.Random(seed), 0
    with path.open("w") as file:
        for time in _moments(lines):
            record = _record(rng, time, share)
            events += "error" in record
            file.write(json.dumps(record) + "\n")
    return events


def text_lines(path, records, share, seed=1):
    """The stdlib's layout. Each event has a traceback of four frames."""
    rng, events = random.Random(seed), 0
    frames = "".join(
        f'  File "/srv/app/m{n}.py", line {n * 17}, in step\n    call(job)\n' for n in range(4)
    )
    with path.open("w") as file:
        for time in _moments(records):
            record = _record(rng, time, share)
            head = (
                f"{time:%Y-%m-%d %H:%M:%S},{time.microsecond // 1000:03} - app.{record['service']}"
            )
            if "error" in record:
                events += 1
                file.write(f"{head} - ERROR - {record['event']} user_id={record['user_id']}\n")
                file.write(
                    f"Traceback (most recent call last):\n{frames}OSError: {record['error']}\n"
                )
            else:
                file.write(f"{head} - INFO - GET {record['path']} 200 in {record['ms']} ms\n")
    return events
