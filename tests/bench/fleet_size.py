"""How many hosts a collector, or a pair, keeps up with: `python -m tests.bench.fleet_size`.

Each host is played by a task that sends what a quiet shipper does: a heartbeat about five logs,
every 10 seconds. A pair's two collectors share this machine, and each gets every heartbeat.
"""

import argparse
import asyncio
import statistics
import tempfile
import threading
import time
from collections import Counter
from contextlib import ExitStack
from itertools import count
from pathlib import Path

from swallowtail.otlp import heartbeats, progress
from tests.bench import responsiveness
from tests.bench.measure import peak_mb
from tests.support import free_port
from tests.support.otlp import PROTOBUF
from tests.support.processes import ANY_PORT, Running

EVERY = 10  # seconds


def heartbeat(host, round_):
    logs = [
        heartbeats.LogStatus(path=f"/var/log/app/{n}.log", lines=100 * round_, write_age=1)
        for n in range(5)
    ]
    beat = heartbeats.ShipperHeartbeat(expect_every=300, logs=logs, all_logs=len(logs))
    position = progress.ShipperProgress(
        host=f"web-{host}",
        spool=f"spool{host}",
        process=f"process{host}",
        follows="logs",
        expect_every=300,
        after=0,
        sequence=time.time_ns() // 1000,
    )
    return heartbeats.encode(beat, position.host, {}) + progress.encode(position)


async def post(port, body):
    """The answer's status, or 0 if the connection failed."""
    head = f"POST /v1/logs HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: {PROTOBUF}\r\n"
    try:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(f"{head}Connection: close\r\nContent-Length: {len(body)}\r\n\r\n".encode())
        writer.write(body)
        answer = await reader.read()
        writer.close()
    except OSError:  # domain: info - it is counted as not taken
        return 0
    return int(answer[9:12] or 0)


async def play_hosts(ports, hosts, answers, stop):
    async def play(host, port):
        due = time.perf_counter() + EVERY * host / hosts
        for round_ in count(1):
            await asyncio.sleep(due - time.perf_counter())
            due = time.perf_counter() + EVERY
            answers[await post(port, heartbeat(host, round_))] += 1

    tasks = [asyncio.create_task(play(host, port)) for host in range(hosts) for port in ports]
    await asyncio.to_thread(stop.wait)
    for task in tasks:
        task.cancel()


def start(folder, inbox, ports, number):
    folder.mkdir()
    responsiveness.configure(folder, inbox)
    settings = f'[server]\nlisten = "127.0.0.1:{ports[number]}"\ngrpc_listen = "off"\n'
    if len(ports) == 2:
        role = ("primary", "standby")[number]
        settings += f'[pair]\nrole = "{role}"\npeer = "http://127.0.0.1:{ports[1 - number]}"\n'
    file = folder / "swallowtail.toml"
    file.write_text(file.read_text().replace(ANY_PORT, settings))
    return Running(folder, "--no-dashboard")


def measure(folder, hosts, collectors, seconds):
    ports = [free_port() for _ in range(collectors)]
    answers, stop = Counter(), threading.Event()
    with responsiveness.Stopwatch() as inbox, ExitStack() as stack:
        first, *_ = [
            stack.enter_context(start(folder / str(number), inbox, ports, number))
            for number in range(collectors)
        ]
        fleet = threading.Thread(target=asyncio.run, args=[play_hosts(ports, hosts, answers, stop)])
        fleet.start()
        stack.callback(fleet.join)
        stack.callback(stop.set)
        time.sleep(EVERY)  # until each host has been heard from
        answers.clear()
        cpu = -responsiveness.cpu_seconds(first.process.pid)
        started = time.perf_counter()
        waits = responsiveness.probe(
            first.folder, inbox, lambda: time.perf_counter() < started + seconds
        )
        took = time.perf_counter() - started
        cpu += responsiveness.cpu_seconds(first.process.pid)
        taken = answers[200] / (hosts * collectors * took / EVERY)
        peak = peak_mb(first.process.pid)
    print(
        f"| {hosts:,} | {collectors} | {taken:.0%} | {cpu / took:.0%} | {peak:.0f} MB"
        f" | {statistics.median(waits):.2f} s | {max(waits):.2f} s |",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--hosts", type=int, nargs="+", default=[500, 1000, 2000])
    parser.add_argument("--collectors", type=int, nargs="+", choices=(1, 2), default=[1, 2])
    parser.add_argument("--seconds", type=float, default=20)
    options = parser.parse_args()
    print("| Hosts | Collectors | Heartbeats taken | Of a core | Memory | Loud line | Slowest |")
    for hosts in options.hosts:
        for collectors in options.collectors:
            with tempfile.TemporaryDirectory() as folder:
                measure(Path(folder), hosts, collectors, options.seconds)


if __name__ == "__main__":
    main()
