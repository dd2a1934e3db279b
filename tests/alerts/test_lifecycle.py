from datetime import timedelta

import pytest

from swallowtail.common.errors import NotFoundError, UsageError
from tests.support.world import REGISTRY, SETTINGS

pytestmark = pytest.mark.in_memory

LOUD = "ledger_open_failed"
MINUTE = timedelta(minutes=1)
LADDER = (
    SETTINGS
    + """
[receivers.pager]
type = "webhook"
url = "{url}/pager"

[receivers.boss]
type = "webhook"
url = "{url}/boss"

[owners.default]
notify = ["ops"]
escalate = [{ after = "15m", notify = ["pager"] }, { after = "1h", notify = ["boss"] }]
"""
)


@pytest.fixture
def world(world):
    world.write("")
    world.start()
    return world


def test_one_notice_then_one_follow_up_with_the_count(world):
    world.log(LOUD, error="no such table")
    for _ in range(4):
        world.log(LOUD, times=10)
    world.advance(minutes=14)
    assert world.told() == [["loud first"]]
    world.advance(10 * MINUTE, minutes=120)
    assert world.told() == [["loud first"], ["loud follow-up"]]
    first, follow_up = (message["alerts"][0] for message in world.messages())
    assert first["count"] == 1
    assert first["sample"] == "no such table"
    assert first["owner"] == "billing"
    assert follow_up["count"] == 41


def test_a_restart_does_not_notify_twice(world):
    world.log(LOUD, times=60)
    world.restart()
    world.advance(minutes=1)
    assert [message["owner"] for message in world.messages()] == ["billing"]


def test_reminders_until_acknowledged(world):
    world.log(LOUD)
    world.log("x_failed", error="file is not a database", host="web-2")
    world.advance(timedelta(hours=1), hours=24)
    reminders = [told for message in world.told()[2:] for told in message]
    assert reminders.count("loud reminder") == 6
    assert reminders.count("corruption reminder") == 1
    for alert in world.alerts():
        world.act("ack", id=alert["id"], by="ada")
    before = world.told()
    world.advance(timedelta(hours=4), days=2)
    assert world.told() == before


def test_only_critical_alerts_climb_and_the_ladder_survives_a_restart(world):
    world.configure(LADDER)
    world.log(LOUD)
    world.log("logo_fetch_failed", error="file is not a database")
    world.advance(minutes=14)
    world.restart()
    assert world.told("pager") == []
    world.advance(minutes=1)
    assert world.told("pager") == [["loud escalation"]]
    assert world.told("boss") == []
    world.advance(minutes=45)
    assert world.told("pager") == [["loud escalation"]]
    assert world.told("boss") == [["loud escalation"]]


def test_an_acknowledgement_stops_the_ladder(world):
    world.configure(LADDER)
    world.log(LOUD)
    world.act("ack", id="a1", by="ada", note="on it")
    world.advance(hours=2)
    assert world.told("pager") == []
    timeline = world.api.get("alert", id="A1")["timeline"]
    assert [(entry["kind"], entry["by"]) for entry in timeline] == [
        *(("fired", None), ("queued", None), ("delivered", None), ("acknowledged", "ada"))
    ]


def test_one_specimens_alerts_share_a_message_a_ladder_and_an_acknowledgement(world):
    world.configure(LADDER)
    world.log(LOUD, error="database disk image is malformed")
    assert world.told() == [["loud first", "corruption first"]]
    world.advance(MINUTE, minutes=20)
    assert world.told("pager") == [["loud escalation", "corruption escalation"]]
    world.act("ack", id=world.alert("corruption")["id"], by="ada")
    assert [alert["state"] for alert in world.alerts()] == ["acknowledged"] * 2


def test_an_acknowledged_alert_fires_again_on_a_new_host_or_after_a_quiet_day(world):
    world.log(LOUD)
    world.act("ack", id="A1", by="ada")
    world.advance(hours=23)
    world.log(LOUD)
    assert world.alert("loud")["state"] == "acknowledged"
    world.log(LOUD, host="web-2")
    world.act("ack", id="A1", by="ada")
    world.advance(hours=24)
    world.log(LOUD)
    assert world.told() == [["loud first"], ["loud regression"], ["loud regression"]]


def test_a_recurrence_after_resolving_is_a_regression(world):
    world.log(LOUD, times=5)
    world.act("resolve", id="A1", by="ada")
    world.advance(minutes=1)
    world.log(LOUD)
    alert = world.alert("loud")
    assert alert["id"] == "A1"
    assert alert["state"] == "firing"
    assert alert["regressions"] == 1
    assert alert["count"] == 1
    assert world.told()[-1] == ["loud regression"]


def test_acting_on_an_unknown_alert_says_so(world):
    with pytest.raises(NotFoundError, match="no alert"):
        world.act("ack", id="A9", by="ada")


@pytest.mark.parametrize("hours", [-2, 3])
def test_a_late_or_wrongly_dated_event_alerts(world, hours):
    world.advance(seconds=1)
    world.log(LOUD, ts=(world.now + timedelta(hours=hours)).isoformat())
    (message,) = world.messages()
    assert message["catch_up"] is False
    assert message["alerts"][0]["late"] == (hours < 0)


def test_a_silence_holds_a_notice_until_it_ends_and_says_why(world):
    world.act("silence", matchers={"tag": "ledger_*"}, reason="migration", by="ada", duration="1h")
    world.log(LOUD)
    world.restart()
    world.advance(minutes=59)
    assert world.told() == []
    assert "migration" in world.alert("loud")["withheld"]
    world.advance(minutes=1)
    assert world.told() == [["loud first"]]


def test_a_silence_for_one_host_does_not_hide_another(world):
    world.act("silence", matchers={"host": "web-1"}, reason="reboot", by="ada")
    world.log(LOUD)
    assert world.told() == []
    world.log(LOUD, host="web-2")
    assert world.told() == [["loud first"]]


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"matchers": {}, "reason": "x"}, "needs a matcher"),
        ({"matchers": {"tag": "a"}, "reason": " "}, "needs a reason"),
        ({"matchers": {"tga": "a"}, "reason": "x"}, 'Did you mean "tag"'),
        ({"matchers": {"tag": "a"}, "reason": "x", "until": "2020-01-01"}, "in the future"),
    ],
)
def test_a_bad_silence_is_refused(world, params, cause):
    with pytest.raises(UsageError, match=cause):
        world.act("silence", by="ada", **params)


def test_info_alerts_go_into_one_daily_digest(world):
    world.log("one_failed")
    world.advance(hours=3)
    world.log("two_failed")
    world.advance(hours=17)
    assert world.told() == []
    world.advance(timedelta(hours=4), days=3)
    assert world.told() == [["unregistered digest"] * 2]


def test_min_severity(world):
    world.configure(
        LADDER.replace('/ops"', '/ops"\nmin_severity = "critical"').replace(
            '["ops"]', '["ops", "boss"]'
        )
    )
    world.log("logo_fetch_failed", error="file is not a database")
    assert world.told("ops") == []
    assert world.told("boss") == [["corruption first"]]


def test_each_owner_hears_only_of_its_own(world):
    world.configure(LADDER + '[owners.billing]\nnotify = ["boss"]')
    world.write(world.line(LOUD) + world.line("logo_fetch_failed", error="file is not a database"))
    world.step()
    assert world.told("boss") == [["loud first"]]
    assert world.told("ops") == [["corruption first"]]


def loud_tags(count):
    return REGISTRY + "".join(f'[tags.t{n}_failed]\ndomain = "fail-loudly"\n' for n in range(count))


@pytest.mark.long
def test_five_hundred_tags_at_once_are_one_message(world):
    world.configure(registry=loud_tags(500))
    world.write("".join(world.line(f"t{n}_failed") for n in range(500)))
    world.advance(10 * MINUTE, minutes=30)
    assert [len(message["alerts"]) for message in world.messages()] == [500]


def test_a_rolling_storm_is_capped_and_loses_nothing(world):
    world.configure(registry=loud_tags(20))
    for n in range(20):
        world.log(f"t{n}_failed")
        world.now += timedelta(seconds=30)
    world.advance(MINUTE, minutes=10)
    sizes = [len(message["alerts"]) for message in world.messages()]
    assert sum(sizes) == 20
    assert sizes[:5] == [1] * 5
    assert len(sizes) == 7


@pytest.mark.long
def test_failures_that_never_stop_are_followed_up_less_and_less_often(world):
    for _ in range(48):
        world.log(LOUD)
        world.now += 15 * MINUTE
    assert 6 <= len(world.messages()) <= 12


def test_a_silence_holds_back_a_flapping_alerts_all_clears_too(world):
    def flap():
        world.log("invoice_entry_failed", times=3, invoice=7)
        world.log("invoice_recorded", invoice=7)
        world.advance(minutes=10)

    healed = REGISTRY.replace('"invoice"', '"invoice"\nhealed_by = "invoice_recorded"')
    world.configure(registry=healed + '[tags.invoice_recorded]\ndomain = "info"')
    flap()
    world.act("silence", matchers={"rule": "not-healing"}, reason="known", by="ada")
    flap()
    flap()
    assert world.told() == [["not-healing first"], ["not-healing resolved"]]
