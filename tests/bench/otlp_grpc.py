"""Logs a second over gRPC, against HTTP: `python -m tests.bench.otlp_grpc`.

Each round is the benchmark of `otlp.py`, for recurring errors, once over each transport and each
time on a new collector. They take turns at going first. The medians are compared.
"""

import statistics
import tempfile
from pathlib import Path

from tests.bench.measure import report
from tests.bench.otlp import arguments, measure


def main():
    parser = arguments(__doc__, events=200_000)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    options.json = False
    rates = {"HTTP": [], "gRPC": []}
    for number in range(options.rounds):
        for transport in sorted(rates, reverse=number % 2):
            options.grpc = transport == "gRPC"
            print(transport, end=": ")
            with tempfile.TemporaryDirectory() as folder:
                rates[transport].append(measure(Path(folder), options, unique=False))
    for transport, each in rates.items():
        print(f"{transport} ranged from {min(each):,.0f} to {max(each):,.0f} a second.")
    http, grpc = (statistics.median(each) for each in rates.values())
    measured = f"{grpc:,.0f} a second, {grpc / http:.2f} of HTTP's {http:,.0f}"
    report("OTLP logs over gRPC", measured, "1", grpc >= http)


if __name__ == "__main__":
    main()
