import pytest

from tests.support.contacts import add_person
from tests.support.rotas import WEEKENDS, WEEKLY

pytestmark = pytest.mark.usefixtures("db")


def warnings_about_db(world):
    return [text for text in world.get("/status")["warnings"] if " db" in text]


def test_a_gap_is_a_warning_once_it_is_within_14_days_and_until_it_is_covered(world):
    layers = [WEEKLY | {"ends": "2027-01-20T09:00"}, WEEKLY | {"starts": "2027-01-21T09:00"}]
    world.patch("/rotas/db", {"layers": layers})
    assert warnings_about_db(world) == []

    world.advance("1d")

    [warning] = warnings_about_db(world)
    assert warning.startswith("No one is on call for db from Wed 20 Jan 09:00 onwards")
    world.advance("1d")
    assert "until Thu 21 Jan 09:00 (Europe/Paris)." in world.get("/rotas/db")["warnings"][0]
    gap = {"starts_at": "2027-01-20T09:00:00+01:00", "for": "24h"}
    world.post("/rotas/db/overrides", {"person": "p3", **gap})
    assert warnings_about_db(world) == []
    assert not any(" db" in text for text in world.post("/config/diff", {"config": {}})["warnings"])


def test_a_rota_can_be_meant_to_have_gaps(world):
    [warning] = world.patch("/rotas/db", {"layers": [WEEKENDS]})["warnings"]

    assert "from now until Sat 09 Jan 00:00 (Europe/Paris), and again" in warning
    assert world.patch("/rotas/db", {"warn_of_gaps": False})["warnings"] == []


def test_someone_on_a_rota_who_cannot_be_reached_is_a_warning(world):
    [warning] = world.patch("/people/p2", {"contacts": []})["warnings"]

    assert world.get("/rotas/db")["warnings"] == warnings_about_db(world) == [warning]
    world.patch("/channels/push", {"enabled": False})
    assert len(warnings_about_db(world)) == 3


def test_a_webhook_for_contacts_that_gets_every_alert_too_is_a_warning(world, receiver):
    world.channel(receiver, "relay")

    [warning] = add_person(world, "p4", "relay")["warnings"]

    assert warning.startswith("Channel relay is a contact of p4, and also gets every alert")
    assert world.get("/channels/relay")["warnings"] == [warning]
    assert world.patch("/channels/relay", {"min_severity": None})["warnings"] == []


def test_a_contact_on_the_topic_of_any_channel_is_a_warning(world, receiver):
    ntfy = {"kind": "ntfy", "url": receiver.url}
    world.post("/channels", {"name": "team", "topic": "everyone", **ntfy})
    world.post("/channels", {"name": "phones", **ntfy})

    [warning] = add_person(world, "p4", "phones", "everyone")["warnings"]

    assert warning.startswith("Contact 1 of p4 is the topic of channel team")
    assert add_person(world, "p5", "team", "own")["warnings"] == []
