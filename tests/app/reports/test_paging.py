import pytest

from app.backtest.backtest import run_backtest
from tests.support.command_line import CommandLine, serving, write
from tests.support.paging import STEPS, set_up_paging
from tests.support.rotas import ROTA, WEEKLY
from tests.support.visitor import Visitor


@pytest.fixture(autouse=True)
def _escalation(world, receiver):
    set_up_paging(world, receiver)
    world.post("/escalations", {"name": "db", "when": "event.name == 'Db'", "steps": STEPS})


def deliver(world, after="2s"):
    world.advance(after)
    world.sweep("escalation")
    world.advance("2s")
    world.deliver()


def answer(world, alert_id, person):
    found = world.get(f"/alerts/{alert_id}/pages?person={person}")["answer"]
    return [found["summary"], *(reason["text"] for reason in found["reasons"])]


def test_why_someone_was_woken_survives_an_edit_of_the_rota(world, hook):
    alert_id = hook.fire("Db")["alert_id"]
    assert answer(world, alert_id, "p1")[0] == "p1 was chosen, but no page has been delivered."
    deliver(world)
    world.patch("/rotas/db", {"layers": [{**WEEKLY, "people": ["p3"]}]})

    assert answer(world, alert_id, "p1") == [
        "p1 was paged: on call for db, layer 1 (escalation db, step 1).",
        "Escalation db, step 1 chose p1 (on call for db, layer 1).",
        "Through push: delivered.",
        "Next, unless someone responds: escalation db, step 1: p1 through text.",
    ]
    assert answer(world, alert_id, "p3") == [
        "p3 was not paged.",
        "Escalation db, step 1 chose p1 (on call for db, layer 1).",
    ]


def test_why_someone_was_not_woken(world, hook):
    taken = hook.fire("Db")["alert_id"]
    assert answer(world, taken, "p2")[0] == "p2 has not been paged yet."
    world.post(f"/alerts/{taken}/acknowledge")
    assert world.get(f"/alerts/{taken}/pages")["next"] == []
    assert "did not reach step 2 (10m): admin acknowledged" in answer(world, taken, "p2")[-1]

    other = hook.fire("Web")["alert_id"]
    assert "Its condition was false: event.name ==" in answer(world, other, "p1")[-1]

    world.silence(host="b")
    assert (
        "the alert was silenced" in answer(world, hook.fire("Db", host="b")["alert_id"], "p1")[-1]
    )

    world.post("/people", {"name": "p4"})
    assert "no escalation or rule named p4" in answer(world, taken, "p4")[-1]
    world.get(f"/alerts/{taken}/pages?person=p5", expect=422)


def test_the_command_line_and_the_console_answer_for_me(world, hook):
    world.patch("/people/p1", {"token_name": "viewer"})
    alert_id = hook.fire("Db")["alert_id"]
    deliver(world)
    with serving(world) as url:
        tocsin = CommandLine(TOCSIN_URL=url, TOCSIN_TOKEN=world.token_for("viewer"))
        assert "p1 was paged: on call for db" in tocsin("why")
        assert "p3 was not paged." in tocsin("why Db --person p3")
        assert "0s: rota db; 10m: p2" in tocsin("escalations list")
        assert "No page to p2" in tocsin("why --person p2", code=None)

    visitor = Visitor(world).signed_in_as("responder")
    page = visitor.text(f"/alerts/{alert_id}?person=p2")
    assert "p2 has not been paged yet." in page
    assert "escalation db, step 1: p1 through text" in page
    assert "At once, whoever is on call for db. After 10m, p2." in visitor.text("/escalations/db")


def test_the_report_counts_a_storm_once_and_nights_in_the_persons_zone(world, hook):
    world.patch("/people/p2", {"timezone": "Australia/Sydney"})
    hook.receipts([{"name": "Db", "host": f"db-{number}"} for number in range(200)])
    deliver(world)
    deliver(world, "10m")

    report = world.get("/reports/pages")
    assert {row["labels"]["person"]: row["figures"] for row in report["items"]} == {
        "p1": {"pages": 2, "night_pages": 2, "alerts": 200},
        "p2": {"pages": 1, "night_pages": 0, "alerts": 200},
    }
    assert sum(interval["figures"]["pages"] for interval in report["trend"]) == 3
    assert world.get("/reports/pages?by=channel&match=host=db-1")["row_count"] == 2


def test_a_backtest_shows_who_would_have_been_woken(world, hook):
    hook.fire("Db")
    world.advance("1m")
    hook.resolve("Db")
    world.advance("1m")
    swapped = {"rotas": [{**ROTA, "layers": [{**WEEKLY, "people": ["p3"]}]}]}
    *_, last = run_backtest(
        world.runtime.database, swapped, world.at("1d") - world.now, prune=False
    )

    figures = ("person", "lost", "gained", "night_before", "night_after")
    by_person = [tuple(row[name] for name in figures) for row in last["report"]["by_person"]]
    assert by_person == [("p1", 1, 0, 1, 0), ("p3", 0, 1, 0, 1)]
    assert last["report"]["reproduced"] == 2


def test_a_rule_test_expects_a_person_at_a_time(tmp_path):
    text = """
        sources: [{name: prod, kind: generic}]
        channels: [{name: push, kind: ntfy, url: "https://a.example", topic: a, min_severity: null}]
        people:
          - {name: p1, contacts: [{channel: push, to: a}]}
          - {name: p2, contacts: [{channel: push, to: b}]}
        rotas: [{name: db, layers: [{people: [p1, p2], starts: 2027-01-04T09:00, shift: 1d}]}]
        escalations: [{name: db, steps: [{after: 0s, rotas: [db]}]}]
        tests:
          - name: the second day
            starts_at: 2027-01-05T10:00:00Z
            timeline: [{event: {name: Db}, expect: {messages: [], people: [WHO]}}]
    """
    run = CommandLine()
    run("config test", write(tmp_path / "a.yaml", text.replace("WHO", "p2 through push")))
    wrong = run("config test", write(tmp_path / "b.yaml", text.replace("WHO", "p1")), code=None)
    assert "expected [p1], got [p2 through push]" in wrong


def test_a_step_with_a_person_who_cannot_be_reached_is_a_warning(world):
    assert world.get("/escalations/db")["warnings"] == []
    world.patch("/people/p2", {"contacts": []})
    [warning] = world.get("/escalations/db")["warnings"]
    assert warning.startswith("p2 is paged by escalation db, step 2, but has no contact")


def test_one_message_for_several_steps_is_shown_once(world, hook):
    steps = [{"after": "0s", "people": ["p1"]}]
    again = {"steps": steps, "repeat": 2, "repeat_after": "10s"}
    world.patch("/escalations/db", again)
    alert_id = hook.fire("Db")["alert_id"]
    world.advance("10s")
    world.sweep("escalation")
    deliver(world, "10s")

    assert answer(world, alert_id, "p1").count("Through push: delivered.") == 1


def test_a_page_says_that_the_step_before_reached_no_one(world, hook):
    world.patch("/rotas/db", {"layers": [{**WEEKLY, "starts": "2027-02-01T09:00"}]})

    hook.fire("Db")

    [page] = world.items("/pages?person=p2")
    assert page["note"] == "You are named directly (escalation db, step 2). Step 1 reached no one."
