"""Real web frameworks, under an unmodified `opentelemetry-instrument`, give one issue for a crash.

They run in a venv of their own, which `make .venv-applications/.installed` makes.
"""

import os
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from tests.support import free_port, wait_for
from tests.support.grpc_calls import served_with_grpc
from tests.support.processes import fetch
from tests.support.world import SETTINGS

VENV = Path(__file__).parents[2] / ".venv-applications"
COMMANDS = {
    "flask": "flask --app on_flask run --port {port}",
    "fastapi": "uvicorn on_fastapi:app --port {port}",
    "django": "django-admin runserver {port} --noreload",
}
pytestmark = pytest.mark.long


@pytest.fixture(autouse=True)
def _installed():
    if not (VENV / ".installed").exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"run `make {VENV.name}/.installed`")


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.mark.parametrize("logs", ["otlp", "none"])
@pytest.mark.parametrize("framework", COMMANDS)
def test_a_crash_is_one_event_one_issue_and_one_message(world, framework, logs):
    world.announces_issues = True
    world.configure(SETTINGS)
    folder = shutil.copytree(Path(__file__).parent / "applications", world.folder / "shop")
    port = free_port()
    command = ["opentelemetry-instrument", *COMMANDS[framework].format(port=port).split()]

    with served_with_grpc(world) as server, (folder / "output").open("w") as output:
        settings = {
            "PATH": f"{VENV}/bin",
            "PYTHONPATH": ".",
            "DJANGO_SETTINGS_MODULE": "on_django" if framework == "django" else "",
            "OTEL_SERVICE_NAME": "shop",
            "OTEL_RESOURCE_ATTRIBUTES": "deployment.environment.name=production",
            "OTEL_LOGS_EXPORTER": logs,
            # A test may not take the default port.
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{server.grpc_port}",
            "OTEL_METRIC_EXPORT_INTERVAL": "1000",
        }

        def has_sent_all():
            otlp = world.status()["collector"]["otlp"]
            return otlp["spans"]["exceptions"] == 3 and otlp["metric_exports"]

        with subprocess.Popen(
            command, cwd=folder, env=settings, stdout=output, stderr=output
        ) as app:
            try:
                wait_for(lambda: is_listening(port), "the application")
                assert fetch(f"http://127.0.0.1:{port}/cart/404")[0] == 404
                assert fetch(f"http://127.0.0.1:{port}/cart/7")[0] == 500
                wait_for(has_sent_all, "its spans and metrics")
                if logs == "otlp" and framework != "fastapi":  # uvicorn's log is not exported
                    wait_for(lambda: world.events()[0]["message"], "its log")
            finally:
                app.kill()
    world.advance(minutes=2)

    (event,) = world.events()
    assert (event["error_type"], event["environment"]) == ("ZeroDivisionError", "production")
    assert "cart/" in event["fields"]["http.route"]
    assert len(event["trace_id"]) == 32
    assert [issue["count"] for issue in world.api.get("issues")["issues"]] == [1]
    assert world.told() == [["new-issue first"]]
    assert world.status()["collector"]["otlp"]["spans"]["expected"] == 1
    assert "export" not in (folder / "output").read_text().lower()
