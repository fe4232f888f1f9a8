import json

import pytest

from tests.support.rotas import person
from tests.support.stored_config import store_row

pytestmark = pytest.mark.usefixtures("db")

NEW_TOPIC = [{"channel": "push", "to": "a-new-topic", "after": "0s"}]


def put_contacts(world, name, contacts, **options):
    return world.call("PUT", f"/people/{name}/contacts", {"contacts": contacts}, **options)


def add_channel(world, receiver, kind):
    url = {"url_ref": world.secret("URL", receiver.url)}
    settings = {
        "email": {"host": "127.0.0.1", "from": "a@example.com", "to": ["b@example.com"]},
        "ntfy": {"url": receiver.url, "topic": "all"},
        "telegram": {"url": receiver.url, "token_ref": world.secret("BOT", "1:a"), "chat_id": "1"},
    }
    world.post("/channels", {"name": "other", "kind": kind, **settings.get(kind, url)})


@pytest.mark.parametrize(
    ("kind", "good", "bad"),
    [
        ("email", "p.1+page@example.com", ["a@example.com,b@example.com", "P <a@example.com>"]),
        ("ntfy", "topic-1", ["a/b", "a,b"]),
        ("telegram", "123456789", ["-100123", "@room"]),
        ("slack", "U012AB3CD", ["C012AB3CD", "!channel"]),
        ("webhook", "+15550100", ["a\nb", "", "…00"]),
    ],
)
def test_an_address_must_name_one_person_on_its_channel(world, receiver, kind, good, bad):
    add_channel(world, receiver, kind)

    put_contacts(world, "p1", [{"channel": "other", "to": good}])
    for address in bad:
        contacts = [{"channel": "other", "to": address}]
        answer = world.patch("/people/p1", {"contacts": contacts}, expect=422)
        assert "contacts.0.to" in answer["message"]


def test_a_contact_needs_a_kind_that_can_address_one_person(world, receiver):
    add_channel(world, receiver, "discord")
    now_discord = {"name": "push", "kind": "discord", "url_ref": "TOCSIN_SECRET_URL"}

    answer = put_contacts(world, "p1", [{"channel": "other", "to": "p1"}], expect=422)
    assert "cannot address one person" in answer["message"]
    answer = world.post("/config/apply", {"config": {"channels": [now_discord]}}, expect=422)
    assert "p1 has a contact on this channel" in answer["message"]


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({"contacts": [NEW_TOPIC[0] | {"after": "5m"}, *NEW_TOPIC]}, "contacts.1.after"),
        ({"timezone": "Mars/Base"}, "Give a zone"),
        ({"token_name": "tocsin_" + "a" * 43}, "never its value"),
        ({"token_name": "responder"}, "p2 is linked to it too"),
    ],
)
def test_a_bad_person_is_refused_with_the_cause(world, p2, fields, problem):
    assert problem in world.patch("/people/p1", fields, expect=422)["message"]


def test_a_responder_edits_their_own_contacts_and_nothing_else(world, receiver, p2):
    world.channel(receiver, "gateway")
    on_gateway = [{"channel": "gateway", "to": "+15550100"}]

    put_contacts(world, "p2", NEW_TOPIC, token=p2)

    assert world.get("/people/p2")["contacts"] == NEW_TOPIC
    assert world.get("/people/p2/contacts", token=p2)["contacts"] == NEW_TOPIC
    assert world.get("/people/p2")["token_name"] == "responder"
    put_contacts(world, "p1", NEW_TOPIC, token=p2, expect=403)
    world.get("/people/p1/contacts", token=p2, expect=403)
    world.patch("/people/p2", {"contacts": NEW_TOPIC}, token=p2, expect=403)
    refused = put_contacts(world, "p2", on_gateway, token=p2, expect=422)
    assert "Only an operator" in refused["message"]
    put_contacts(world, "p2", on_gateway)
    put_contacts(world, "p2", [on_gateway[0] | {"to": "+15550101"}], token=p2)


def test_contacts_belong_to_a_file_only_while_it_lists_them(world, p2):
    listed = {"config": {"people": [person("p2", token_name="responder")]}, "origin": "team.yaml"}
    left_out = {**listed, "config": {"people": [{"name": "p2", "token_name": "responder"}]}}

    world.post("/config/apply", listed)
    assert "team.yaml" in put_contacts(world, "p2", NEW_TOPIC, token=p2, expect=409)["message"]

    world.post("/config/apply", left_out)
    put_contacts(world, "p2", NEW_TOPIC, token=p2)
    assert world.post("/config/diff", {"config": left_out["config"]})["changes"] == []
    left_out["config"]["people"][0]["timezone"] = "Asia/Tokyo"
    world.post("/config/apply", left_out)
    assert world.get("/people/p2")["contacts"] == NEW_TOPIC


def test_no_address_reaches_someone_who_may_not_configure(world, p2):
    world.post("/config/apply", {"config": {"people": [person("p4")]}})
    put_contacts(world, "p2", person("p5")["contacts"], token=p2)
    store_row(world, "person", "broken", person("broken", newer_field=1))
    paths = ["/people", "/people/p1", "/audit", "/config", "/config/unreadable"]
    emptied = {"config": {"people": [{"name": "p1"}]}, "prune": True}

    seen = [world.get(path, token=p2) for path in paths]
    seen.append(world.post("/config/diff", emptied, token=p2))

    for answer in seen:
        assert "topic-of" not in json.dumps(answer)
        assert "…" in json.dumps(answer, ensure_ascii=False)
    assert "topic-of-p1" in json.dumps(world.get("/config"))
