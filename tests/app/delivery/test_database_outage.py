import pytest

from app.delivery.database_outage import INCIDENT_KEY, DatabaseWatch
from tests.support.contacts import add_person
from tests.support.paging import set_up_paging
from tests.support.services import PagerDuty


@pytest.fixture
def set_read_only(world, postgres):
    name = world.sql("SELECT current_database()")[0][0]

    def set_read_only(value):
        postgres.execute(f"ALTER DATABASE {name} SET default_transaction_read_only = {value}")
        world.runtime.database.engine.dispose()

    return set_read_only


def check_at(world, watch, *moments):
    for moment in moments:
        watch.check(world.at(moment))


def test_channels_for_criticals_are_told_once_and_again_when_it_is_back(
    world, receiver, ops, set_read_only
):
    world.channel(receiver, "ruled", min_severity=None)
    watch = DatabaseWatch(world.runtime)
    check_at(world, watch, "0")

    set_read_only("on")
    check_at(world, watch, "1s", "60s")
    assert receiver.attempts == []
    check_at(world, watch, "61s", "66s", "1h")
    assert receiver.news() == receiver.news("/ops") == [("fired", "DatabaseUnwritable")]
    assert "read-only" in receiver.accepted[0].body["alert"]["summary"]

    set_read_only("off")
    check_at(world, watch, "2h", "3h")
    assert receiver.news()[1:] == [("resolved", "DatabaseUnwritable")]
    assert len({one.id for one in receiver.accepted}) == 2


def test_a_pager_that_only_a_rule_chooses_is_told_too(world, receiver, ops, set_read_only):
    world.channel(receiver, "pager", min_severity=None)
    world.rule(when="event.severity == 'critical'", channels=["pager"])
    watch = DatabaseWatch(world.runtime)
    check_at(world, watch, "0")

    set_read_only("on")
    check_at(world, watch, "1s", "61s")

    assert receiver.news("/pager") == [("fired", "DatabaseUnwritable")]


def test_a_short_outage_tells_no_one(world, receiver, ops, set_read_only):
    watch = DatabaseWatch(world.runtime)
    for state, moment in (("off", "0"), ("on", "1s"), ("off", "50s"), ("on", "70s")):
        set_read_only(state)
        check_at(world, watch, moment)

    assert receiver.attempts == []


def test_every_worker_pages_under_one_key_and_tries_until_it_arrives(
    world, receiver, set_read_only
):
    pager = PagerDuty(world, receiver)
    pager.add_channel()
    watches = [DatabaseWatch(world.runtime) for _ in range(2)]
    check_at(world, watches[0], "0")
    pager.next_answers = [503]

    set_read_only("on")
    for watch in watches:
        check_at(world, watch, "0", "1m", "2m")
    assert (pager.open, len(pager.bodies), pager.problems) == ({INCIDENT_KEY}, 2, [])

    set_read_only("off")
    check_at(world, watches[0], "3m")
    assert pager.open == set()


def test_whoever_is_on_call_is_told_if_no_channel_gets_criticals(world, receiver, set_read_only):
    set_up_paging(world, receiver)
    watch = DatabaseWatch(world.runtime)
    check_at(world, watch, "0")

    set_read_only("on")
    check_at(world, watch, "1s", "61s")
    told = [one.body["recipient"] for one in receiver.accepted if "recipient" in one.body]
    assert told == [{"person": "p1", "to": "p1"}] * 2


@pytest.mark.parametrize("kind", ["escalation", "rule"])
def test_whoever_it_would_page_is_told_beside_the_channels(
    world, receiver, ops, set_read_only, kind
):
    set_up_paging(world, receiver)
    for person, when in (("p2", "event.severity == 'critical'"), ("p3", "event.name == 'Db'")):
        step = {"steps": [{"after": "0s", "people": [person]}]}
        action = {"action": {"kind": "notify", "people": [person]}}
        spec = step if kind == "escalation" else action
        world.post(f"/{kind}s", {"name": person, "when": when, **spec})
    watch = DatabaseWatch(world.runtime)
    check_at(world, watch, "0")

    set_read_only("on")
    check_at(world, watch, "1s", "61s")
    told = {one.body.get("recipient", {}).get("person") for one in receiver.accepted}
    assert told == {None, "p2"}


def test_a_person_who_has_only_a_phone_gets_one_attempt(world, receiver, set_read_only):
    account = {"account_sid": "AC" + "0" * 32, "token_ref": world.secret("TWILIO", "token")}
    call = {"kind": "twilio", "mode": "call", "from": "+15550199", "url": receiver.url}
    world.post("/channels", {"name": "call", **call, **account})
    add_person(world, "p1", "call", "+15550100")
    steps = [{"after": "0s", "people": ["p1"]}]
    world.post("/escalations", {"name": "db", "when": "event.name == 'Db'", "steps": steps})
    receiver.answer = lambda got: calls.append(got.raw) or 503
    calls, watch = [], DatabaseWatch(world.runtime)
    check_at(world, watch, "0")

    def outage(*moments):
        set_read_only("on")
        check_at(world, watch, *moments[:-1])
        set_read_only("off")
        check_at(world, watch, moments[-1])

    outage("1s", "61s", "70s", "80s")
    outage("2m", "3m", "4m")
    assert len(calls) == 1 and b"DatabaseUnwritable" in calls[0]
    outage("20m", "21m", "22m")
    assert len(calls) == 2
