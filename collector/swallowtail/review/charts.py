"""Small charts: inline SVG coloured by the page, and a line of text for Markdown."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from html import escape

from swallowtail.model.alerts import Specimen
from swallowtail.review.names import abbreviated
from swallowtail.text import one_line, plural

_BLOCKS = "▁▂▃▄▅▆▇█"
_WIDTH, _LEFT, _RIGHT = 720, 96, 712
_HOSTS = 12


def sparkline(daily: list[int], watched: list[bool]) -> str:
    """A dot is a day without failures, and a question mark a day that was not watched."""
    top = max(daily) or 1
    return "".join(
        _BLOCKS[round(count / top * 7)] if count else "·" if seen else "?"
        for count, seen in zip(daily, watched, strict=True)
    )


def small_bars(daily: list[int], watched: list[bool], recent: int) -> str:
    bars = _bars(daily, watched, recent, left=0, right=140, top=1, bottom=23)
    label = f"Failures a day, at most {max(daily):,}"
    return _svg("spark", 140, 24, label, [*bars, _line("axis", 0, 23.5, 140, 23.5)])


def daily_bars(
    daily: list[int],
    watched: list[bool],
    recent: int,
    now: datetime,
    releases: list[tuple[datetime, str]],
) -> str:
    """`recent` is how many of the last days lie in the period."""
    start, top, bottom = now - timedelta(days=len(daily)), 18, 78
    parts = [
        _line("grid", _LEFT, top, _RIGHT, top),
        *_bars(daily, watched, recent, left=_LEFT, right=_RIGHT, top=top, bottom=bottom),
        _text(_LEFT - 8, top + 4, f"{max(daily):,} a day", "end"),
        _text(_LEFT - 8, bottom, "0", "end"),
        *_time_axis(start, now, bottom),
    ]
    names = abbreviated((version for _, version in releases), 14)
    free = float(_RIGHT + 60)  # labels go from right to left, and give way to later ones
    for time, version in sorted(releases, reverse=True):
        if start <= time <= now and (x := _x(time, start, now)) < free:
            parts += [_line("mark", x, 4, x, bottom), _text(x - 4, 12, names[version], "end")]
            free = x - 7 * len(names[version]) - 12
    label = f"Failures a day over {len(daily)} days, from {daily[0]:,} to {daily[-1]:,}"
    return _svg("chart", _WIDTH, 98, label, parts)


def episodes(specimens: list[Specimen], now: datetime) -> str:
    hosts = list(dict.fromkeys(each.host for each in reversed(specimens)))[:_HOSTS]
    shown = [each for each in specimens if each.host in hosts]
    end = max(now, *(each.last_seen for each in shown))
    start = min(end - timedelta(days=7), shown[0].first_seen - timedelta(days=1))
    names = abbreviated(hosts, 13)
    parts = []
    for row, host in enumerate(hosts):
        y = 12 + 22 * row
        parts += [
            _line("grid", _LEFT, y, _RIGHT, y),
            _text(_LEFT - 8, y + 4, names[host], "end"),
        ]
    for each in shown:
        left, right = (_x(time, start, end) for time in (each.first_seen, each.last_seen))
        tip = f"{each.first_seen:%Y-%m-%d}: {plural(each.events, 'event')}"
        parts.append(
            _rect("bad", left - 4, 5 + 22 * hosts.index(each.host), right - left + 8, 14, tip)
        )
    bottom = 22 * len(hosts) + 4
    label = f"{plural(len(shown), 'episode')} of corruption, by host and date"
    return _svg("chart", _WIDTH, bottom + 20, label, [*parts, *_time_axis(start, end, bottom)])


def shares(counts: list[tuple[str, int]]) -> str:
    top, parts = max(count for _, count in counts), []
    for row, (name, count) in enumerate(counts):
        y, width = 20 * row + 3, max(500 * count / top, 1)
        parts += [_text(132, y + 11, name, "end"), _rect("now", 140, y, width, 14)]
        parts.append(_text(146 + width, y + 11, f"{count:,}", "start"))
    label = "Failures by kind: " + ", ".join(f"{name} {count:,}" for name, count in counts)
    return _svg("chart", _WIDTH, 20 * len(counts) + 2, label, parts)


def _bars(
    daily: list[int],
    watched: list[bool],
    recent: int,
    *,
    left: int,
    right: int,
    top: int,
    bottom: int,
) -> Iterator[str]:
    step, most = (right - left) / len(daily), max(daily) or 1
    for index, (count, seen) in enumerate(zip(daily, watched, strict=True)):
        x, height = left + index * step, max((bottom - top) * count / most, 1.5)
        if count:
            style = "now" if index >= len(daily) - recent else "then"
            yield _rect(style, x + step * 0.1, bottom - height, step * 0.8, height, f"{count:,}")
        elif not seen:
            yield _rect("blind", x, top, step, bottom - top, "Not watched")


def _time_axis(start: datetime, end: datetime, y: float) -> Iterator[str]:
    yield _line("axis", _LEFT, y, _RIGHT, y)
    for tick, anchor in enumerate(("start", "middle", "middle", "middle", "end")):
        time = start + (end - start) * tick / 4
        yield _text(_x(time, start, end), y + 15, time.date().isoformat(), anchor)


def _x(time: datetime, start: datetime, end: datetime) -> float:
    return _LEFT + (_RIGHT - _LEFT) * ((time - start) / (end - start))


def _svg(style: str, width: int, height: int, label: str, parts: list[str]) -> str:
    head = f'class="{style}" viewBox="0 0 {width} {height}" role="img" aria-label="{escape(label)}"'
    return f"<svg {head}>{''.join(parts)}</svg>"


def _rect(style: str, x: float, y: float, width: float, height: float, tip: str = "") -> str:
    box = f'x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}"'
    return f'<rect class="{style}" {box}>{f"<title>{escape(tip)}</title>" if tip else ""}</rect>'


def _line(style: str, x1: float, y1: float, x2: float, y2: float) -> str:
    return f'<line class="{style}" x1="{x1:.1f}" y1="{y1:.1f}" x2="{x2:.1f}" y2="{y2:.1f}"/>'


def _text(x: float, y: float, text: str, anchor: str) -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(one_line(text))}</text>'
