"""The light distribution, in a Python that has only its dependencies."""

import json
import os
import subprocess
import sys
import tomllib
from importlib.metadata import distribution
from pathlib import Path

import pytest
import yaml
from hatchling.builders.wheel import WheelBuilder
from packaging.requirements import Requirement

from tests.support import SAMPLES
from tests.support.processes import ANY_PORT, Running

ROOT = Path(__file__).parents[2]
PINS = (ROOT / "light" / "requirements.txt").read_text().splitlines()
HANDLER = "def save(order):\n    try:\n        order.write()\n    except Exception:\n        pass\n"


def dependencies_of(project):
    return tomllib.loads((project / "pyproject.toml").read_text())["project"]["dependencies"]


@pytest.fixture(scope="module")
def light(tmp_path_factory):
    """Runs the command from the light wheel's files, beside the pinned packages and no others."""
    site = tmp_path_factory.mktemp("light")
    for file in WheelBuilder(str(ROOT / "light")).recurse_included_files():
        link = site / file.distribution_path
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(file.path)
    for pin in map(Requirement, PINS):
        if pin.marker is None or pin.marker.evaluate():
            installed = distribution(pin.name)
            for top in {file.parts[0] for file in installed.files} - {"..", *os.listdir(site)}:
                (site / top).symlink_to(installed.locate_file(top))

    def run(folder, *arguments, status=0):
        command = [sys.executable, "-S", "-m", "swallowtail", *map(str, arguments)]
        environment = os.environ | {"PYTHONPATH": str(site)}
        done = subprocess.run(
            command, cwd=folder, env=environment, capture_output=True, text=True, timeout=120
        )
        assert done.returncode == status, done.stderr
        assert "ModuleNotFoundError" not in done.stderr
        return done

    return run


def test_its_dependencies_are_the_full_installs_with_the_same_bounds_and_pins():
    assert set(dependencies_of(ROOT / "light")) < set(dependencies_of(ROOT))
    pinned = {line.split()[0] for line in (ROOT / "constraints.txt").read_text().splitlines()}
    assert {line.split()[0] for line in PINS} <= pinned
    names = {Requirement(line).name for line in PINS}
    assert {Requirement(each).name for each in dependencies_of(ROOT / "light")} <= names
    assert names.isdisjoint({"duckdb", "grpcio", "pandas", "pyarrow", "streamlit", "uvicorn"})


def test_the_hook_installs_only_the_light_dependencies():
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    assert hook["additional_dependencies"] == ["--no-deps", "--requirement=light/requirements.txt"]


@pytest.mark.long
def test_it_audits_lists_and_patches_handlers(light, tmp_path):
    (tmp_path / "shop.py").write_text(HANDLER)
    light(tmp_path, "init")
    light(tmp_path, "check")
    assert "shop.py:4" in light(tmp_path, "audit", ".", status=1).stdout
    assert json.loads(light(tmp_path, "handlers", ".", "--json").stdout)["heard"] == "nothing"
    light(tmp_path, "patch", "shop.py:4", "--domain", "fail-loudly", "--write")
    light(tmp_path, "draft", ".")
    light(tmp_path, "audit", ".")


@pytest.mark.long
def test_it_ships_what_the_full_install_would_read_and_asks_a_running_collector(light, tmp_path):
    logs = [SAMPLES / "loggers" / "structlog_json.log", SAMPLES / "loggers" / "stdlib_text.log"]
    for log in logs:  # large enough for the sieve, and for the collector's bulk path
        (tmp_path / log.name).write_bytes(log.read_bytes() * 40)
    (tmp_path / "swallowtail.toml").write_text(ANY_PORT)
    with Running(tmp_path, "--no-dashboard", *(log.name for log in logs)) as collector:
        read_here = collector.get("count")
        light(tmp_path, "ship", "*.log", "--once", "--host", "web-1", "--to", collector.url)
        shipped = light(tmp_path, "events", "--host", "web-1", "--count").stdout
    assert read_here > 100
    assert int(shipped) == read_here


@pytest.mark.long
@pytest.mark.parametrize("command", ["run", "demo", "issues"])
def test_what_needs_the_store_names_the_remedy_and_leaves_nothing(light, tmp_path, command):
    assert "needs the full install" in light(tmp_path, command, status=2).stderr
    assert not list(tmp_path.iterdir())
