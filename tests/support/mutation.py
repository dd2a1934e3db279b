"""Seeded logs: real records, noise and damage, mixed."""

import functools
import json

from tests.support.reading import LABELLED

_WORDS = [
    *(b"error", b"ERR", b"warn", b"exc", b"stack", b"Traceback (most recent call last):", b"at x"),
    *(
        b"stake_refund_failed",
        b"startup",
        b"a_b",
        b"x.timeout",
        b"database disk image is malformed",
    ),
    *(b"level", b'"level":50', b'"level" : 40', b"level=50", b'"err":', b"=", b'"', b"'", b"\\"),
    *(
        b"\\u0065rror",
        b"\\x65",
        b"{",
        b"}",
        b"[",
        b"]",
        b",",
        b":",
        b" ",
        b"  ",
        b"\t",
        b"\n",
        b"\r",
    ),
    *(b"\x00", b"\x1b[31m", b"\xff", b"\xef\xbb\xbf", "╭─".encode(), "│".encode(), "╰".encode()),
    *(
        b"2026-12-25 05:54:12",
        b"E1225 05:54:12.1 1 a.go:1] ",
        b"goroutine 1 [",
        b"panic: ",
        b"#012",
    ),
    *(
        b"null",
        b"true",
        b"1e999",
        b"DETAIL:  ",
        b"exc_info",
        b"Caused by: ",
        b"  + ",
        b"\\ud83d",
        b"\\n",
    ),
]
NOISE = [
    b'{"ts": "2026-12-25T05:54:12Z", "level": "info", "msg": "GET /posts/12 200", "ms": 4}\n',
    b"2026-12-25 05:54:12,944 - app.web - INFO - GET /posts/12 200\n",
    b"time=2026-12-25T05:54:12Z level=info msg=served path=/posts/12\n",
    b"INFO:app.web:served\n",
    b"just a print\n",
]


@functools.cache
def _logs():
    return [log.read_bytes().splitlines(keepends=True) for log in LABELLED]


def excerpt(rng):
    lines = rng.choice(_logs())
    start = rng.randrange(len(lines))
    return b"".join(lines[start : start + rng.choice((1, 1, 2, 5, 30))])[:6000]


def mutated(rng, data):
    for _ in range(rng.choice((0, 1, 1, 2, 5))):
        at = rng.randrange(len(data) + 1)
        data = data[:at] + rng.choice([b"", *_WORDS]) + data[at + rng.choice((0, 0, 1, 9, 200)) :]
    return data


def odd_json(rng, depth=0):
    """The keys that the readers know, holding values of any type."""
    keys = "error err exception stack exc_type frames exceptions type message msg event tag level"
    keys += " record text extra body attributes resource log host ts cause stream MESSAGE fields"
    keys += " __REALTIME_TIMESTAMP exc_info error.type severity_number service db occurrences"
    if depth and (depth > 3 or rng.random() < 0.5):
        return rng.choice(
            [None, True, 0, 50, 1.5, "", "x_failed", "error", "a\n  at b", [], [1], "startup"]
        )
    if depth and rng.random() < 0.3:
        return [odd_json(rng, depth + 1) for _ in range(2)]
    return {key: odd_json(rng, depth + 1) for key in rng.sample(keys.split(), rng.randrange(1, 6))}


def log(rng, noise=60):
    parts, quiet = [], rng.choice(NOISE)
    for _ in range(rng.randrange(1, 5)):
        kind = rng.random()
        piece = (
            excerpt(rng)
            if kind < 0.6
            else rng.choice(NOISE)
            if kind < 0.8
            else json.dumps(odd_json(rng)).encode()
        )
        parts += [quiet * noise, mutated(rng, piece).removesuffix(b"\n") + b"\n"]
    return b"".join([*parts, quiet * noise])
