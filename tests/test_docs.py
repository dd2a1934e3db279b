"""The manual against the product."""

import json
import re
import tomllib
from pathlib import Path

import pytest
import typer

from swallowtail.cli import app
from swallowtail.config import ConfigFiles
from swallowtail.config.timelines import Timelines

ROOT = Path(__file__).parent.parent
PAGES = {path: path.read_text() for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
CODE = " ".join(re.findall(r"```.*?```|`[^`\n]+`", "\n".join(PAGES.values()), re.DOTALL))
EXAMPLES = [
    pytest.param(text, id=f"{path.stem}-{number}")
    for path, page in PAGES.items()
    for number, text in enumerate(re.findall(r"```toml\n(.*?)```", page, re.DOTALL), 1)
]


def is_documented(name):
    return re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", CODE) is not None


def commands(group, prefix=""):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{name} ")
        else:
            yield prefix + name, command


def test_every_command_and_flag_is_documented():
    reference = PAGES[ROOT / "docs" / "reference.md"]
    for name, command in commands(typer.main.get_command(app)):
        assert re.search(rf"`{name}[ `]", reference), name
        flags = [flag for param in command.params for flag in param.opts if flag.startswith("--")]
        assert [flag for flag in flags if not is_documented(flag)] == [], name


@pytest.mark.parametrize("file", ["swallowtail", "tags", "timelines"])
def test_every_setting_is_documented(file):
    schema = json.loads((ROOT / "schemas" / f"{file}.schema.json").read_text())
    keys = {
        key for each in (schema, *schema["$defs"].values()) for key in each.get("properties", ())
    }
    assert [key for key in sorted(keys) if not is_documented(key)] == []


@pytest.mark.parametrize("text", EXAMPLES)
def test_every_documented_configuration_loads(text, tmp_path):
    content = tomllib.loads(text)
    if "tests" in content:
        assert Timelines.model_validate(content).tests
        return
    is_registry = content.keys() <= {"tags", "domains"}
    (tmp_path / ("tags.toml" if is_registry else "swallowtail.toml")).write_text(text)
    config = ConfigFiles(tmp_path / "swallowtail.toml", required=False).load(credentials=False)
    assert (config.registry if is_registry else config.settings).model_fields_set == content.keys()


def test_every_link_leads_somewhere():
    for path, page in PAGES.items():
        for link, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page):
            target = (path.parent / link).resolve() if link else path
            assert target.exists(), (path.name, link)
            headings = re.findall(r"(?m)^#+ (.*)", PAGES.get(target, ""))
            anchors = {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}
            assert not anchor or anchor in anchors, (path.name, link, anchor)


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\(docs/([\w-]+\.md)", PAGES[ROOT / "README.md"]))
    assert listed == {path.name for path in ROOT.glob("docs/*.md")}
