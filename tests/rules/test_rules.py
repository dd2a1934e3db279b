import random
from datetime import timedelta

import pytest

from tests.support.world import REGISTRY, SETTINGS

pytestmark = pytest.mark.in_memory

ENTRY, HOUR, DAY = "invoice_entry_failed", timedelta(hours=1), timedelta(days=1)
LOCKED, MALFORMED = "database is locked", "database disk image is malformed"
RETRIES = (
    REGISTRY.replace('entity = "invoice"', 'entity = "invoice"\nhealed_by = "invoice_recorded"')
    + '[tags.invoice_recorded]\ndomain = "info"\n[tags.sweep]\ndomain = "never-lose-data"\n'
)


@pytest.fixture
def world(world):
    world.write("")
    world.start()
    return world


def states(world, rule):
    return [alert["state"] for alert in world.alerts(rule)]


def test_not_healing_counts_across_restarts_and_fires_once(world):
    world.log(ENTRY, times=2, invoice=7)
    world.log(ENTRY, invoice=8)
    world.restart()
    assert world.alerts() == []
    world.log(ENTRY, invoice="7")
    world.restart()
    assert world.told() == [["not-healing first"]]
    alert = world.alert("not-healing")
    assert alert["severity"] == "critical"
    assert alert["count"] == 3
    assert "invoice 7" in alert["summary"]


def test_a_success_for_the_entity_resets_its_run_and_ends_the_alert(world):
    world.configure(registry=RETRIES)
    world.log(ENTRY, times=2, invoice=7)
    world.log("invoice_recorded", invoice=7)
    world.log(ENTRY, times=2, invoice=7)
    assert world.alerts() == []
    world.log(ENTRY, invoice=7)
    world.log("invoice_recorded", invoice=8)
    assert states(world, "not-healing") == ["firing"]
    world.log("invoice_recorded", invoice=7)
    assert world.told() == [["not-healing first"], ["not-healing resolved"]]


def test_four_quiet_days_reset_a_run(world):
    world.log(ENTRY, times=2, invoice=7)
    world.advance(days=4)
    world.log(ENTRY, invoice=7)
    assert world.alerts("not-healing") == []


@pytest.mark.parametrize(("successes", "severity"), [(0, "warning"), (1, "critical")])
def test_without_an_entity_it_takes_five_and_is_surer_with_a_success_signal(
    world, successes, severity
):
    world.configure(registry=RETRIES)
    world.log("sweep", times=successes)
    world.log("sweep", times=4, error="no")
    assert world.alerts() == []
    world.log("sweep", error="no")
    assert world.alert("not-healing")["severity"] == severity


def test_rules_are_tuned_globally_and_for_one_tag(world):
    world.configure(
        SETTINGS + "[rules.not-healing]\nfailures_per_entity = 2\n[rules.loud]\nenabled = false",
        REGISTRY + f'[tags.{ENTRY}.rules.not-healing]\nseverity = "warning"',
    )
    world.log("ledger_open_failed")
    world.log(ENTRY, times=2, invoice=7)
    assert [(each["rule"], each["severity"]) for each in world.alerts()] == [
        ("not-healing", "warning")
    ]


def test_collateral_raises_no_alert_of_its_own_unless_loud(world):
    world.log("logo_fetch_failed", error=MALFORMED)
    world.advance(minutes=9)
    world.log(ENTRY, times=50, invoice=7, error=LOCKED)
    world.log("new_failed", error=LOCKED)
    assert [alert["rule"] for alert in world.alerts()] == ["corruption"]
    world.log("ledger_open_failed", error=LOCKED)
    world.log("elsewhere_failed", error=LOCKED, host="web-2")
    world.advance(minutes=2)
    world.log("later_failed", error=LOCKED)
    tags = {alert["tag"] for alert in world.alerts() if alert["rule"] != "corruption"}
    assert tags == {"ledger_open_failed", "elsewhere_failed", "later_failed"}
    assert world.api.get("specimens")[0]["collateral"] == 52


def test_specimens_are_by_host_engine_and_database(world):
    for fields in ({}, {"db": "a.db"}, {"db": "/srv/a.db-wal"}, {"db": "b.db"}):
        world.log("x_failed", error=MALFORMED, **fields)
        world.advance(minutes=2)
    world.log("x_failed", error="MDB_CORRUPTED: Located page was wrong type")
    found = [
        (each["engine"], each["database"], each["events"]) for each in world.api.get("specimens")
    ]
    assert found == [("sqlite", "a.db", 3), ("sqlite", "b.db", 1), ("lmdb", None, 1)]
    assert world.alerts("corruption-repeat") == []


@pytest.mark.parametrize(
    ("days", "rules"),
    [
        (3, ["corruption regression"]),
        (5, ["corruption-repeat first", "corruption first"]),
        (31, ["corruption first"]),
    ],
)
def test_corruption_that_comes_back(world, days, rules):
    world.log("logo_fetch_failed", error=MALFORMED)
    world.act("resolve", id="A1", by="ada")
    world.advance(days=days)
    world.log("logo_fetch_failed", error=MALFORMED)
    assert world.told()[1:] == [rules]


def test_a_late_event_joins_two_specimens_into_one(world):
    for days in (7, 1, 4):
        world.log("logo_fetch_failed", error=MALFORMED, ts=(world.now - days * DAY).isoformat())
    assert [each["events"] for each in world.api.get("specimens")] == [3]
    assert [(a["rule"], a["count"]) for a in world.alerts() if a["state"] == "firing"] == [
        ("corruption", 3)
    ]


def test_an_unregistered_tag_ends_when_it_is_registered_and_its_events_move(world):
    world.log("fax_failed")
    assert states(world, "unregistered") == ["firing"]
    assert world.events()[0]["domain"] is None
    world.configure(registry=REGISTRY + '[tags.fax_failed]\ndomain = "degrade-silently"')
    world.advance(seconds=1)
    assert states(world, "unregistered") == ["resolved"]
    assert world.events(domain="degrade-silently")[0]["tag"] == "fax_failed"


def test_a_silent_source(world):
    world.configure(SETTINGS.replace("host =", 'expect_every = "26h"\nhost ='))
    world.log("noise")
    world.advance(hours=25)
    assert world.alerts() == []
    world.advance(hours=1)
    world.log("noise")
    world.advance(seconds=1)
    assert world.told() == [["source-silent first"], ["source-silent resolved"]]


def test_a_source_that_matches_nothing_for_ten_minutes(world):
    world.configure(SETTINGS + '[[sources]]\npaths = ["later/*.log"]')
    world.advance(minutes=9)
    assert world.alerts() == []
    assert "matches no file" in world.status()["problems"][0]
    world.advance(minutes=1)
    assert "matches no file" in world.alert("pipeline")["summary"]


@pytest.mark.parametrize("broken", ['[tags.x]\ndomain = "fail-loud"', "[tags", ""])
def test_a_broken_edit_keeps_the_last_good_version_and_says_so(world, broken):
    world.configure(registry=broken)
    world.advance(seconds=1)
    world.log("ledger_open_failed")
    assert world.told() == [["pipeline first"], ["loud first"]]
    assert "tags.toml" in world.status()["problems"][0]
    world.configure(registry=REGISTRY)
    world.advance(seconds=1)
    assert states(world, "pipeline") == ["resolved"]
    assert world.status()["healthy"] is True


def nights(world, count, *lines):
    for _ in range(count):
        world.write(
            world.line("tick") + "".join(world.line(tag, **fields) for tag, fields in lines)
        )
        world.advance(minutes=5)
        world.now += DAY - timedelta(minutes=5)
    world.step()


@pytest.mark.long
@pytest.mark.parametrize(
    "line", [("logo_fetch_failed", {}), ("Could not fetch 12", {"level": "error"})]
)
def test_persistent_fires_on_the_third_day_and_ends_after_a_clean_one(world, line):
    nights(world, 2)
    nights(world, 2, line)
    assert world.alerts() == []
    nights(world, 1, line)
    assert states(world, "persistent") == ["firing"]
    assert world.alert("persistent")["count"] == 3
    nights(world, 2)
    assert states(world, "persistent") == ["resolved"]


@pytest.mark.long
@pytest.mark.parametrize("minute", [15, 45])
def test_collateral_is_no_trend_at_any_minute_of_the_hour(world, minute):
    world.now += timedelta(minutes=minute)
    nights(world, 1)
    nights(world, 3, ("x_failed", {"error": MALFORMED}), ("logo_fetch_failed", {"error": LOCKED}))
    assert [alert["tag"] for alert in world.alerts("persistent")] == ["x_failed"]


@pytest.mark.long
def test_persistent_needs_a_quiet_week_before(world):
    nights(world, 1, ("logo_fetch_failed", {}))
    nights(world, 4)
    nights(world, 4, ("logo_fetch_failed", {}))
    assert world.alerts() == []


def test_a_run_as_long_as_the_history_is_not_new(world):
    for _ in range(40):
        world.now += DAY
        world.write(world.line("logo_fetch_failed"))
        world.write(world.line("tick", ts=(world.now + 6 * HOUR).isoformat()))
    world.advance(HOUR * 2, hours=11)
    assert world.alerts("persistent") == []


def hours(world, rng, count, rate, alive=True):
    for _ in range(count):
        failures = sum(rng.random() < 0.1 for _ in range(rate * 10))
        world.write(world.line("tick") * alive + world.line("logo_fetch_failed") * failures)
        world.now += HOUR


@pytest.mark.long
def test_degrading_finds_a_step_and_a_silent_source_is_no_recovery(world):
    rng = random.Random(1)
    hours(world, rng, 24 * 10, 5)
    world.advance(minutes=5)
    assert world.alerts() == []
    began = world.now
    hours(world, rng, 3, 25)
    world.step()
    alert = world.alert("degrading")
    assert alert["first_seen"] == f"{began:%Y-%m-%dT%H:%M}:00Z"
    assert "x its usual rate" in alert["summary"]
    world.restart()
    world.advance(DAY, days=3)
    assert states(world, "degrading") == ["firing"]
    hours(world, rng, 48, 5)
    world.step()
    assert states(world, "degrading") == ["resolved"]


def test_a_users_count_rule_by_group(world):
    world.configure(
        SETTINGS
        + '[custom_rules.refunds]\nmatch = { tag = "logo_*", fields = { plan = "pro" } }\n'
        + 'count = 3\nwindow = "10m"\ngroup_by = ["customer"]\nseverity = "critical"'
    )
    world.log("logo_fetch_failed", times=2, plan="pro", customer="a")
    world.advance(minutes=11)
    world.log("logo_fetch_failed", times=2, plan="pro", customer="a")
    world.log("logo_fetch_failed", times=2, plan="pro", customer="b")
    world.log("logo_fetch_failed", times=9, plan="free", customer="a")
    world.restart()
    assert world.alerts() == []
    world.log("logo_fetch_failed", plan="pro", customer="a")
    alert = world.alert("refunds")
    assert alert["summary"] == "refunds: 3 failures in 10m (customer=a)"
    assert alert["count"] == 3
    world.advance(minutes=11)
    assert world.told() == [["refunds first"], ["refunds resolved"]]


def test_a_users_ratio_rule(world):
    world.configure(
        SETTINGS + '[custom_rules.flaky]\nmatch = { domain = "degrade-silently" }\nratio = 0.25',
        REGISTRY + '[tags.poll]\ndomain = "degrade-silently"',
    )
    world.log("poll", times=2, error="no")
    world.log("poll", times=9)
    assert world.alerts() == []
    world.log("poll", error="no")
    assert world.alert("flaky")["summary"] == "flaky: 25% of 12 events failed in 15m"
