import codecs
import json
import tomllib
from pathlib import Path

import jsonschema
import pytest

from swallowtail.cli.schemas import contracts
from swallowtail.common.errors import ConfigError
from swallowtail.config_loader import ConfigFiles
from tests.support import SAMPLES

SCHEMAS = Path(__file__).parents[2] / "schemas"
HOOK = '[receivers.ops]\ntype = "webhook"\nurl = "{}"\n'


def load(folder, settings="", registry="", **options):
    (folder / "swallowtail.toml").write_text(settings)
    (folder / "tags.toml").write_text(registry)
    return ConfigFiles.at(folder / "swallowtail.toml").load(**options)


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ('data_dri = "x"', 'data_dri: unknown key. Did you mean "data_dir"?'),
        ('[[sources]]\npath = ["a"]', 'sources[1].path: unknown key. Did you mean "paths"?'),
        ('[sources]\npaths = ["a"]', "sources: must be a list"),
        (
            '[[sources]]\npaths = "a"\nexpect_every = 26',
            'sources[1].expect_every: "26" is not a duration',
        ),
        ('[[sources]]\npaths = "a"\ntimezone = "Europe/Warsow"', 'Did you mean "Europe/Warsaw"?'),
        ('[[sources]]\npaths = "a"\npattern = "(?<=a)b"', "RE2"),
        ('[server]\nlisten = "4318"', 'server.listen: "4318" is not an address'),
        ("[server]\ngrpc_listen = false", '"127.0.0.1:4317", or "off"'),
        (
            '[receivers.ops]\ntype = "slak"',
            'receivers.ops.type: "slak" is not allowed. Did you mean "slack"?',
        ),
        ('[receivers.ops]\ntype = "slack"', "receivers.ops.url: is required"),
        (HOOK.format("${NO_SUCH_HOOK}"), "the environment variable NO_SUCH_HOOK is not set"),
        (HOOK.format("http://a") + '[owners.x]\nnotify = ["opps"]', 'Did you mean "ops"?'),
        ("[rules.not_healng]", 'Did you mean "not-healing"?'),
        ("[custom_rules.loud]", "is a built-in rule"),
        ("a = ", "line 1"),
        ('data_dir =\xa0"x"', "no-break space"),
        ("data_dir = “x”", "typographic quotes"),
    ],
)
def test_a_mistake_names_the_file_the_key_and_the_remedy(tmp_path, settings, said):
    with pytest.raises(ConfigError) as refusal:
        load(tmp_path, settings + "\n")
    assert "swallowtail.toml: " in str(refusal.value)
    assert said in str(refusal.value)


@pytest.mark.parametrize(
    ("registry", "said"),
    [
        ('[tags.a]\ndomain = "never-loose-data"', 'Did you mean "never-lose-data"?'),
        ('[tags.a]\nowner = "x"', "tags.a.domain: is required"),
        ('[tags.db.failed]\ndomain = "info"', 'Write [tags."db.failed"]'),
        ('[tags."two words"]\ndomain = "info"', "can never match"),
        ('[tags.a]\ndomain = "info"\nhealed_by = "b"', "not registered"),
        ('[tags.a]\ndomain = "info"\nfailure = "sometimes"', 'must be "always"'),
        ('[tags.a]\ndomain = "info"\nmatch = "a*"', "matches the empty string"),
    ],
)
def test_a_mistake_in_the_registry(tmp_path, registry, said):
    with pytest.raises(ConfigError) as refusal:
        load(tmp_path, registry=registry)
    assert "tags.toml: " in str(refusal.value)
    assert said in str(refusal.value)


def test_a_bad_url_is_not_repeated_because_it_may_be_a_credential(tmp_path):
    with pytest.raises(ConfigError, match="not a web address") as refusal:
        load(tmp_path, HOOK.format("hooks.example.com/s3cret"))
    assert "s3cret" not in str(refusal.value)


def test_the_environment_and_relative_paths(tmp_path, monkeypatch):
    monkeypatch.setenv("LOGS", "var")
    config = load(tmp_path, 'data_dir = "d"\n[[sources]]\npaths = ["${LOGS}/*.log", "$${LOGS}"]')
    assert config.sources[0].paths == (f"{tmp_path}/var/*.log", f"{tmp_path}/${{LOGS}}")
    assert config.data_dir.path == tmp_path / "d"


def test_a_listing_needs_no_credentials(tmp_path):
    assert load(tmp_path, HOOK.format("${NO_SUCH_HOOK}"), credentials=False).settings.receivers


@pytest.mark.parametrize(
    "settings",
    [
        '[server]\nlisten = "${UNSET}"',
        '[server]\ngrpc_listen = "${UNSET}"',
        '[dashboard]\nlisten = "${UNSET}"',
        '[receivers.mail]\ntype = "email"\nhost = "${UNSET}"\nport = "${UNSET}"\n'
        'from = "a@example.com"\nto = "b@example.com"',
    ],
)
def test_a_listing_needs_no_address_from_the_environment(tmp_path, settings):
    load(tmp_path, settings, credentials=False)
    with pytest.raises(ConfigError, match="UNSET is not set"):
        load(tmp_path, settings)


def test_users_own_domains_and_aliases(tmp_path):
    registry = load(
        tmp_path,
        registry='[domains.security]\nloud = true\nowner = "sec"\n'
        '[domains.degrade-silently]\naliases = ["soft"]\n'
        '[tags.a]\ndomain = "Security"\n[tags.b]\ndomain = "soft"',
    ).registry
    assert registry.loud_tags == {"a"}
    assert registry.owner_of("a") == "sec"
    assert registry.domain_of("b") == "degrade-silently"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_editors_save_them(tmp_path, encoding):
    text = '[tags.a]\r\ndomain = "info"\r\ndescription = "café"'
    (tmp_path / "tags.toml").write_bytes(codecs.encode(text, encoding))
    config = ConfigFiles(tmp_path / "swallowtail.toml", required=False).load()
    assert config.registry.tags["a"].description == "café"


def test_a_file_in_a_legacy_encoding_is_not_guessed_at(tmp_path):
    text = '[tags.a]\r\ndomain = "info"\r\ndescription = "café"'
    (tmp_path / "tags.toml").write_bytes(text.encode("cp1252"))
    with pytest.raises(ConfigError, match=r"tags\.toml: line 3 is not valid UTF-8\. Save it as"):
        ConfigFiles(tmp_path / "swallowtail.toml", required=False).load()


def test_the_published_schemas_are_current():
    published = {path.name: path.read_text() for path in SCHEMAS.iterdir()}
    assert published == contracts(), "run `make schemas`"


@pytest.mark.parametrize("name", ["swallowtail", "tags"])
def test_an_editor_accepts_what_loads_and_rejects_an_unknown_key(name):
    schema = json.loads((SCHEMAS / f"{name}.schema.json").read_text())
    content = tomllib.loads((SAMPLES / "fleet" / f"{name}.toml").read_text())
    jsonschema.validate(content, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(content | {"nonsense": 1}, schema)
