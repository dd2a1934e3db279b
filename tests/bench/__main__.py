"""`make bench`: every speed target, as a Markdown table. It needs Linux and an idle machine."""

import argparse
import compileall
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import swallowtail
from tests.bench import responsiveness, throughput, workloads

MEASURES = {
    each.__name__: each
    for each in (
        *(throughput.sparse, throughput.dense, throughput.text, throughput.ids),
        *(throughput.many_issues, throughput.json_envelopes, throughput.text_layouts),
        throughput.scale,
        *(responsiveness.latency, responsiveness.latency_behind, responsiveness.idle),
    )
}
# Each of these prints a report of its own.
PROGRAMS = (
    *("otlp", "dashboard", "issue_list", "audit_speed"),
    *("degrading", "degrading_fleet", "growth", "probe_speed"),
    *("otlp_grpc", "spans", "fleet_size"),
)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"of {', '.join([*MEASURES, *PROGRAMS])}")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    if missing := [name for name in ("lnav", "mtail", "sec", "rg") if not shutil.which(name)]:
        sys.exit(f"Missing: {', '.join(missing)}. On Debian: apt install lnav mtail sec ripgrep")
    compileall.compile_dir(Path(swallowtail.__file__).parent, quiet=1)  # as an install does
    print("| Work | Measured | Target | |\n| --- | --- | --- | --- |", flush=True)
    for name in options.names or [*MEASURES, *PROGRAMS]:
        if name in PROGRAMS:
            subprocess.run([sys.executable, "-m", f"tests.bench.{name}"], check=False)
            continue
        with tempfile.TemporaryDirectory() as folder:
            (Path(folder) / "tags.toml").write_text(workloads.REGISTRY)
            MEASURES[name](Path(folder), options.runs)


main()
