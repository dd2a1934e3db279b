import re
from pathlib import Path

import pytest

from swallowtail.cli.app import load_command
from swallowtail.config.storage import Archive, Retention
from swallowtail.config_loader import ConfigFiles
from swallowtail.storage import event_columns

DOCS = Path(__file__).parents[2] / "docs"
PAGE = (DOCS / "data.md").read_text() + (DOCS / "archive.md").read_text()


@pytest.mark.parametrize("example", re.findall(r"(?ms)^```toml\n(.*?)^```", PAGE))
def test_each_example_loads_even_without_its_credentials(tmp_path, example):
    (tmp_path / "swallowtail.toml").write_text(example)
    ConfigFiles.at(tmp_path / "swallowtail.toml").load(credentials=False)


def test_each_setting_and_flag_is_named():
    flags = [
        parameter.opts[0]
        for name in ("sql", "export", "backup", "restore")
        for parameter in load_command(name).params
        if parameter.opts[0].startswith("--")
    ]
    for name in (*Archive.model_fields, *Retention.model_fields, *flags):
        assert re.search(rf"[` ]{name}\b", PAGE), name


def test_the_documented_schema_is_the_archives():
    table = PAGE.partition("## Schema")[2].partition("\n## ")[0]
    described = re.findall(r"`(\w+)`", "".join(re.findall(r"(?m)^\|.*?\|", table)))
    defined = re.findall(r"(\w+)`? [A-Z]+", re.search(r"(?s)_events \((.*?)\)", PAGE)[1])
    assert described == defined == [*event_columns.schema(archived=True).names, "date"]
