"""Reading a file once: against the peers, and at ten times the size."""

import statistics

from tests.bench import peers, workloads
from tests.bench.measure import ingest, report, timed

EVERY_PEER = (peers.ripgrep, peers.duckdb, peers.lnav, peers.mtail, peers.sec)


def race(log, events, entrants, folder, runs):
    """Median seconds by name. They take turns, and all must agree on the count."""
    times = {}
    for _ in range(runs):
        run = ingest(log, folder)
        assert int(run.output) == events
        times.setdefault("Swallowtail", []).append(run.seconds)
        for peer in (make(log, folder) for make in entrants):
            (folder / "bare.duckdb").unlink(missing_ok=True)
            run = timed(peer.command, folder)
            assert peer.count(run.output) == events, peer.name
            times.setdefault(peer.name, []).append(run.seconds)
    medians = {name: statistics.median(each) for name, each in times.items()}
    shown = ", ".join(f"{name} {seconds:.2f} s" for name, seconds in medians.items())
    print(f"| {log.name}: {log.stat().st_size / 1e6:.0f} MB, {events:,} events | {shown} | | |")
    log.unlink()
    return medians


def against_tools(work, medians, factor):
    ratio = (
        min(medians.get(name, 1e9) for name in ("lnav", "mtail", "SEC")) / medians["Swallowtail"]
    )
    report(work, f"{ratio:.2f} times as fast as the fastest tool", f"{factor}", ratio >= factor)


def against_duckdb(work, medians, factor):
    ratio = medians["Swallowtail"] / medians["DuckDB"]
    report(work, f"{ratio:.2f} times bare DuckDB's time", f"{factor}", ratio <= factor)


def sparse(folder, runs):
    log = folder / "sparse.jsonl"
    medians = race(log, workloads.json_lines(log, 2_000_000, 0.02), EVERY_PEER, folder, runs)
    against_tools("Sparse JSON", medians, 4)
    against_duckdb("Sparse JSON", medians, 2)


def dense(folder, runs):
    log = folder / "dense.jsonl"
    medians = race(log, workloads.json_lines(log, 1_000_000, 1), EVERY_PEER, folder, runs)
    against_tools("Dense JSON", medians, 1)
    against_duckdb("Dense JSON", medians, 4)


def text(folder, runs):
    log, entrants = folder / "text.log", (peers.ripgrep, peers.mtail, peers.sec)
    medians = race(log, workloads.text_lines(log, 2_000_000, 0.02), entrants, folder, runs)
    against_tools("Sparse text with tracebacks", medians, 3)


def scale(folder, _runs):
    """One run at each size, of the dense workload, which needs the most memory."""
    log, runs = folder / "scale.jsonl", []
    for lines in (1_000_000, 10_000_000):
        workloads.json_lines(log, lines, 1)
        runs.append(ingest(log, folder))
        assert int(runs[-1].output) == lines
    log.unlink()
    small, large = runs
    ratio, peak = large.seconds / small.seconds, max(small.peak_mb, large.peak_mb)
    measured = f"{ratio:.1f} times the time ({small.seconds:.1f} s, {large.seconds:.1f} s)"
    report("Ten times the input", measured, "11", ratio <= 11)
    measured = f"{small.peak_mb:.0f} MB, {large.peak_mb:.0f} MB"
    report("Peak memory at both sizes", measured, "700 MB", peak < 700)
    size = (folder / ".swallowtail" / "store.duckdb").stat().st_size
    print(f"| The store | {size / 10_000_000:.0f} bytes an event | | |")
