"""A real Spark standalone cluster on loopback: a master, two workers and a Connect server."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from importlib.metadata import version
from pathlib import Path

import pytest

from tests.support import wait_for
from tests.support.processes import fetch

VERSION = "4.3.0"
ENVIRONMENT = Path(__file__).parents[2] / ".venv/spark"
WORKERS = 2
_HOST = "127.0.0.1"
_PATIENCE = 300  # seconds
_BRIEF_JVM = "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m -XX:+UseSerialGC"


def install(environment):
    """Install Spark, and its client apart from it. Return the variables that find the client."""
    if not (shutil.which("java") or os.environ.get("JAVA_HOME")):
        pytest.exit("Spark needs Java 17 or later. Install it, or set JAVA_HOME.")
    # The two packages have one name for their modules, so each has a folder of its own. What else
    # the client needs, Swallowtail needs too.
    packages = {
        "server": [f"pyspark=={VERSION}"],
        "client": [f"pyspark-client=={VERSION}", f"grpcio-status=={version('grpcio')}"],
    }
    for part, names in packages.items():
        installed = environment / f".{part}-{VERSION}"
        if not installed.exists():
            pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--upgrade"]
            subprocess.run([*pip, "--target", environment / part, *names], check=True)
            installed.touch()
    return {"PYTHONPATH": str(environment / "client")}


class Cluster:
    def __init__(self):
        self.master_port, self.page_port, self.connect_port = _free_ports(3)
        self.address = f"sc://{_HOST}:{self.connect_port}"
        self.processes = {}  # by name; each leads a group, with what it has started

    def state(self):
        """Return what the master says of its workers and applications, or nothing yet."""
        try:
            status, body = fetch(f"http://{_HOST}:{self.page_port}/json/")
        except OSError:
            return {}
        return json.loads(body) if status == 200 else {}

    def busy_workers(self):
        return sum(each["coresused"] > 0 for each in self.state().get("workers", []))

    def is_listening(self):
        with socket.socket() as probe:
            return probe.connect_ex((_HOST, self.connect_port)) == 0

    @contextmanager
    def frozen(self, part):
        """Suspend the "connect" server, or each "worker" and its executor, during the block."""
        groups = [each.pid for name, each in self.processes.items() if name.startswith(part)]
        assert groups
        for group in groups:
            os.killpg(group, signal.SIGSTOP)
        try:
            yield
        finally:
            for group in groups:
                with suppress(ProcessLookupError):  # it was stopped meanwhile
                    os.killpg(group, signal.SIGCONT)

    def stop(self):
        while self.processes:
            _end(self.processes.popitem()[1])


@contextmanager
def running_cluster(environment, folder, memory="1g", *, is_brief=False):
    """Yield a cluster once each worker runs an executor. Its logs are written to `folder`.

    One that `is_brief` is for a few small queries, which take less time than compiling for them.
    """
    cluster = Cluster()
    home = environment / "server/pyspark"
    master = f"spark://{_HOST}:{cluster.master_port}"
    variables = os.environ | {
        "SPARK_HOME": str(home),
        "SPARK_SCALA_VERSION": "2.13",
        "SPARK_LOCAL_IP": _HOST,
        "SPARK_LOCAL_HOSTNAME": _HOST,
        "SPARK_LOCAL_DIRS": str(folder),
        "SPARK_DAEMON_MEMORY": "512m",
        "SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false",
    }
    settings = {
        "spark.connect.grpc.binding.address": _HOST,
        "spark.connect.grpc.binding.port": cluster.connect_port,
        "spark.driver.bindAddress": _HOST,
        "spark.driver.host": _HOST,
        "spark.driver.memory": memory,
        "spark.executor.memory": memory,
        "spark.ui.enabled": "false",
        "spark.sql.shuffle.partitions": 2 * WORKERS,
        # Far from UTC, so that an answer that depends on Spark's zone is wrong.
        "spark.sql.session.timeZone": "Pacific/Kiritimati",
    }
    if is_brief:
        variables["SPARK_DAEMON_JAVA_OPTS"] = _BRIEF_JVM
        settings["spark.driver.extraJavaOptions"] = _BRIEF_JVM
        settings["spark.executor.extraJavaOptions"] = _BRIEF_JVM
        settings["spark.sql.codegen.wholeStage"] = "false"
    with ExitStack() as stack:
        stack.callback(cluster.stop)
        processes = cluster.processes

        def start(name, program, *arguments):
            with (folder / f"{name}.log").open("wb") as log:
                processes[name] = subprocess.Popen(
                    [home / "bin" / program, *map(str, arguments)],
                    cwd=folder,
                    env=variables,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                )

        def is_up(condition):
            for name, process in processes.items():
                assert process.poll() is None, (folder / f"{name}.log").read_text()[-3000:]
            return condition()

        start(
            *("master", "spark-class", "org.apache.spark.deploy.master.Master", "--host", _HOST),
            *("--port", cluster.master_port, "--webui-port", cluster.page_port),
        )
        wait_for(lambda: is_up(cluster.state), "Spark's master", _PATIENCE)
        for number in range(WORKERS):
            start(
                *(f"worker-{number}", "spark-class", "org.apache.spark.deploy.worker.Worker"),
                *("--host", _HOST, "--webui-port", 0, "--cores", 1, "--memory", memory),
                *("--work-dir", folder / f"worker-{number}", master),
            )
        start(
            *("connect", "spark-submit", "--master", master),
            *("--class", "org.apache.spark.sql.connect.service.SparkConnectServer"),
            *(f"--conf={key}={value}" for key, value in settings.items()),
        )
        wait_for(lambda: is_up(cluster.is_listening), "the Connect server", _PATIENCE)
        wait_for(lambda: cluster.busy_workers() == WORKERS, "the executors", _PATIENCE)
        yield cluster


def _end(process):
    """End a process and those that it started, such as a worker's executor."""
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def _free_ports(count):
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server((_HOST, 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]
