import re
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from tests.support.rotas import on_call, set_up_rota
from tests.support.visitor import Visitor


@pytest.fixture(autouse=True)
def _rota(world, receiver):
    world.set_clock(datetime(2027, 1, 5, 11, tzinfo=UTC))
    set_up_rota(world, receiver)


@pytest.fixture
def p2(world):
    world.patch("/people/p2", {"user": "Second"})
    return Visitor(world).signed_in_as("responder", "second")


def test_an_override_is_typed_in_the_rotas_time_and_only_for_oneself(world, p2):
    period = {"starts_at": "2027-07-01T09:00", "ends_at": "2027-07-02T09:00"}

    p2.post("/rotas/db/overrides", {"person": "p2", **period, "comment": "<b>swap"})

    [override] = world.items("/rotas/db/overrides")
    assert (override["starts_at"], override["created_by"]) == (
        "2027-07-01T07:00:00+00:00",
        "@second",
    )
    assert "&lt;b&gt;swap" in p2.text("/rotas/db")
    assert p2.post("/rotas/db/overrides", {"person": "p1", **period}).status_code == 403
    late = {"person": "p2", "ends_at": "2027-01-01T09:00", "comment": "kept"}
    refused = p2.post("/rotas/db/overrides", late, follow_redirects=True).text
    assert "has passed" in refused
    assert 'value="kept"' in refused
    p2.post(f"/rotas/db/overrides/{override['id']}/delete")
    assert world.items("/rotas/db/overrides") == []


def test_a_responder_edits_their_contacts_and_sees_no_one_elses(world, p2):
    typed = {"channel": ["push"] * 3, "to": ["late", "soon", ""], "after": ["5m", "", ""]}

    p2.post("/my-shifts/contacts", typed)

    assert [one["to"] for one in world.get("/people/p2")["contacts"]] == ["soon", "late"]
    refused = p2.post("/my-shifts/contacts", typed | {"to": ["a/b", "soon", ""]})
    assert "Contact 2: Give a topic" in refused.text
    assert 'value="a/b"' in refused.text
    assert "topic-of-p1" not in p2.text("/people/p1") + p2.text("/on-call")


def test_the_feeds_address_is_shown_once(world, p2):
    made = p2.post("/my-shifts/feed")

    [path] = re.findall(r"/calendar/\S+?\.ics", made.text)
    assert "On call for db" in Visitor(world).text(path)
    assert path not in p2.text("/my-shifts")
    p2.post("/my-shifts/feed/delete")
    assert Visitor(world).get(path).status_code == 404


def test_someone_without_a_person_is_told_how_to_get_one(world):
    viewer = Visitor(world).signed_in_as("viewer")

    assert "not linked to a person" in viewer.text("/my-shifts")
    assert "Add override" not in viewer.text("/rotas/db")
    assert viewer.get("/rotas/db?week=9999-12-31").status_code == 422
    world.patch("/people/p1", {"user": "viewer"})
    assert "on call now" in viewer.text("/my-shifts")


def test_taking_a_shift_on_a_phone(world, site, page):
    world.patch("/people/p2", {"user": "admin"})
    page.set_viewport_size({"width": 375, "height": 700})
    page.goto(f"{site}/on-call")

    page.get_by_role("link", name="Calendar of db").click()
    page.locator(".calendar").get_by_role("link", name="p3").first.click()
    page.get_by_role("button", name="Add override").click()

    expect(page.locator(".calendar").get_by_text("p2 (override)")).to_have_count(2)
    assert on_call(world, "2027-01-08T23:00:00Z")["until"] == "2027-01-10T23:00:00+00:00"
    for path in ("/rotas/db", "/my-shifts", "/on-call"):
        page.goto(site + path)
        assert page.evaluate("document.documentElement.scrollWidth") <= 375


def test_saving_a_form_untouched_changes_nothing(world, site, page):
    before = world.get("/config")

    for section, name in (("rotas", "db"), ("people", "p1")):
        page.goto(f"{site}/{section}/{name}")
        page.get_by_role("button", name="Save").click()
        expect(page.get_by_text("Nothing was changed.")).to_be_visible()

    assert world.get("/config") == before
