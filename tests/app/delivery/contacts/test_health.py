import pytest

from tests.support.contacts import deliver_after, page
from tests.support.paging import STEPS, set_up_paging
from tests.support.visitor import Visitor


@pytest.fixture
def broken_push(world, receiver):
    set_up_paging(world, receiver)
    receiver.answer = lambda got: 503 if got.path == "/push" else 200


def states(world):
    return [one["state"] for one in world.get("/people/p1")["contact_status"]]


@pytest.mark.usefixtures("broken_push")
def test_a_test_shows_which_contact_fails_and_is_not_retried(world, receiver):
    assert states(world) == ["untried", "untried"]
    first = world.post("/people/p1/test")["items"]
    assert world.post("/people/p1/test")["items"] == first
    world.deliver()
    deliver_after(world, "1h")
    assert (states(world), len(receiver.attempts)) == (["failing", "ok"], 2)
    assert receiver.accepted[0].body["recipient"] == {"person": "p1", "to": "p1"}
    assert (
        "Contact 1 of p1, on push, is failing: HTTP 503" in world.get("/people/p1")["warnings"][0]
    )
    assert world.get("/channels/push")["status"]["abandoned"] == 0

    receiver.answer = lambda got: 200
    world.post("/people/p1/test", {"contact": 1})
    world.deliver()
    assert (states(world), world.get("/people/p1")["warnings"]) == (["ok", "ok"], [])


@pytest.mark.usefixtures("broken_push")
def test_a_responder_tests_only_their_own_contacts(world):
    world.patch("/people/p2", {"token_name": "responder"})
    token = world.token_for("responder")
    world.post("/people/p2/test", token=token, expect=201)
    world.post("/people/p1/test", token=token, expect=403)
    assert "from 1 to 2" in str(world.post("/people/p2/test", {"contact": 3}, expect=422))


@pytest.mark.usefixtures("broken_push")
def test_the_console_shows_the_result_of_a_test(world):
    world.patch("/people/p1", {"user": "responder"})
    visitor = Visitor(world).signed_in_as("responder")
    visitor.post("/people/p1/contacts/test?contact=1")
    assert "1 pending" in visitor.text("/my-shifts")
    world.deliver()
    assert all("HTTP 503" in visitor.text(path) for path in ("/my-shifts", "/people/p1"))


@pytest.mark.usefixtures("broken_push")
def test_the_command_line_fails_if_a_test_does_not_arrive(world, cli, monkeypatch):
    monkeypatch.setattr("tocsin.commands.message_tests.time.sleep", lambda _: world.deliver())
    said = cli("people test p1", code=1)
    assert "HTTP 503" in said
    assert "1 of 2 tests did not arrive" in said
    assert "delivered" in cli("people test p1 --contact 2")


@pytest.mark.usefixtures("broken_push")
def test_a_failing_contact_starts_the_next_without_a_sweep(world, hook, receiver):
    world.post("/escalations", {"name": "db", "steps": STEPS})
    hook.fire(severity="critical")
    for wait in ("1s", "3s", "1s"):
        deliver_after(world, wait)
    assert receiver.news("/text") == [("fired", "DiskFull")]


@pytest.mark.usefixtures("broken_push")
def test_monitors_name_the_contact_and_the_alert_that_reached_no_one(world, hook):
    page(world, hook)
    deliver_after(world)
    assert world.evaluate("critical-undelivered", after="6m") == ["push"]
    assert world.evaluate("contact-failing", after="2m") == ["p1 on push"]
