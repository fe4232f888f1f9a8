import json

import pytest

from app.access.roles import SYSTEM
from app.delivery.database_outage import DatabaseWatch
from app.maintenance.backups import Backup, write_backup
from app.secrets.service import store_new_secret, store_secret
from tests.support.actions import script
from tocsin.preparing import prepare_database
from tocsin.restoring import restore

VALUE = "a value that no one may see"
NEW_KEY = "the new master key"


def seen_by_a_new_process(world, name, **settings):
    world.restart(**settings)
    world.runtime.current_config()
    return world.runtime.secrets.get(name)


def test_a_stored_secret_signs_and_is_shown_nowhere(world, receiver, hook):
    name = world.store_secret("OPS", VALUE)
    world.channel(receiver, secret_ref=name)

    event = hook.fire(summary=f"it leaked {VALUE}")
    world.deliver()

    assert receiver.accepted[0].is_signed_with(VALUE)
    assert event["summary"] == "it leaked [redacted]"
    [listed] = world.items("/secrets")
    assert (listed["name"], listed["used_by"]) == (name, [{"kind": "channel", "name": "ops"}])
    answers = json.dumps([world.get(path) for path in ("/secrets", "/config", "/audit")])
    assert VALUE not in answers + world.dump()
    assert VALUE.encode().hex() not in world.dump()
    assert [one["subject"] for one in world.items("/audit?action=alert.secret.set")] == [name]


def test_another_process_follows_each_write_at_once(world, receiver, hook):
    name = world.store_secret("URL", f"{receiver.url}/first")
    token = world.store_secret("TOKEN", "the-first-token-of-a-sender")
    world.post("/channels", {"name": "ops", "kind": "webhook", "url_ref": name})
    world.source("own", token_ref=token)
    hook.fire("A")
    world.deliver()
    elsewhere = world.another_runtime()

    store_secret(elsewhere, SYSTEM, name, f"{receiver.url}/second")
    store_secret(elsewhere, SYSTEM, token, "the-second-token-of-a-sender")

    for word, status in (("first", 404), ("second", 200)):
        path = f"/hook/the-{word}-token-of-a-sender"
        assert world.send("POST", path, b'{"name": "B"}', {})[0] == status
    world.deliver()
    assert [one.path for one in receiver.accepted] == ["/first", "/second"]


def test_a_variable_and_a_file_win_and_the_answer_says_so(world, monkeypatch):
    name = world.store_secret("X", "the stored one")
    world.secret("X", "the one in a file")
    assert world.runtime.secrets.get(name) == "the one in a file"
    assert "A file named" in world.get(f"/secrets/{name}")["warnings"][0]

    monkeypatch.setenv(name, "the variable")

    assert world.runtime.secrets.get(name) == "the variable"
    assert world.get(f"/secrets/{name}")["origin"] == "environment"
    assert world.runtime.redactor().text("the stored one") == "[redacted]"


def test_a_value_cannot_be_moved_to_another_name(world):
    world.store_secret("A", VALUE)
    other = world.store_secret("B", "another value")

    world.sql("UPDATE stored_secrets SET sealed = (SELECT sealed FROM stored_secrets WHERE id = 1)")

    assert seen_by_a_new_process(world, other) is None
    assert "cannot be decrypted" in world.get(f"/secrets/{other}")["warnings"][0]


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("lower", VALUE, "capitals"),
        ("X", " \n", "empty"),
        ("X", "a\0b", "NUL"),
        ("X", "a\ud800", "broken"),
        ("X", "x" * 20_000, "16 KiB"),
        ("X", 5, "string"),
    ],
    ids=range(6),
)
def test_bad_input_is_refused(world, name, value, cause):
    answer = world.call("PUT", f"/secrets/TOCSIN_SECRET_{name}", {"value": value}, expect=422)

    assert cause in json.dumps(answer)
    assert world.items("/secrets") == []


def test_the_total_is_limited_and_hooks_work_at_the_limit(world, hook):
    lines = ("\n".join(f"{n}-{line:05}" for line in range(1800)) for n in range(10, 43))
    *fitting, last = lines
    for number, value in enumerate(fitting):
        store_secret(world.runtime, SYSTEM, f"TOCSIN_SECRET_{number}", value)

    world.store_secret("LAST", last, expect=409)

    assert hook.fire(summary="it has 41-01799")["summary"] == "it has [redacted]"


def test_a_new_value_must_suit_the_items_that_name_it(world):
    name = world.store_secret("TOKEN", "a-token-that-is-long-enough")
    world.source(token_ref=name)

    answer = world.call("PUT", f"/secrets/{name}", {"value": "short"}, expect=422)

    assert "source prod" in json.dumps(answer)
    assert world.runtime.secrets.get(name) == "a-token-that-is-long-enough"


def test_a_new_secret_never_takes_a_name_that_is_in_use(world):
    world.secret("MY_CHAT_URL", "in a file")
    world.store_secret("MY_CHAT_URL_2", "stored")
    world.job_rule(script("true", secret_env={"A": "TOCSIN_SECRET_MY_CHAT_URL_3"}))

    name = store_new_secret(world.runtime, SYSTEM, "my-chat", "url_ref", VALUE)

    assert (name, world.runtime.secrets.get(name)) == ("TOCSIN_SECRET_MY_CHAT_URL_4", VALUE)


def test_secrets_survive_a_rolling_rotation_of_the_master_key(world):
    prepare_database(world.runtime)
    name, old_key = world.store_secret("X", VALUE), world.settings["master_key"]

    world.restart(master_key=NEW_KEY, previous_master_key=old_key)
    prepare_database(world.runtime)
    only_old = {"master_key": old_key, "previous_master_key": None}
    assert seen_by_a_new_process(world, name, **only_old) == VALUE
    world.store_secret("Y", "it would be lost", expect=503)

    world.restart(master_key=NEW_KEY)
    prepare_database(world.runtime)
    assert seen_by_a_new_process(world, name) == VALUE
    assert seen_by_a_new_process(world, name, **only_old) is None


def test_the_old_key_is_kept_until_the_new_one_has_been_used(offline, tmp_path):
    (tmp_path / "master.key").write_text("the old master key")
    offline("rotate-master-key")

    assert "Restart Tocsin first" in offline("rotate-master-key --finish", code=1)
    assert (tmp_path / "master.key.previous").exists()


def test_secrets_survive_a_backup(world, tmp_path):
    name = world.store_secret("X", VALUE)
    with (tmp_path / "a.zip").open("wb") as file:
        world.runtime.run(lambda work: write_backup(work, file, {}))
    world.delete(f"/secrets/{name}")
    assert world.runtime.secrets.get(name) is None
    world.close()

    restore(world.runtime.database, Backup(tmp_path / "a.zip"), world.runtime.keyring, replace=True)

    assert seen_by_a_new_process(world, name) == VALUE


def test_the_outage_message_needs_no_database_for_its_secret(world, receiver, postgres):
    url = world.store_secret("URL", receiver.url)
    world.post("/channels", {"name": "ops", "kind": "webhook", "url_ref": url})
    [(database,)] = world.sql("SELECT current_database()")
    watch = DatabaseWatch(world.another_runtime())
    watch.check(world.now)

    postgres.execute(f"ALTER DATABASE {database} ALLOW_CONNECTIONS false")
    world.close()
    for moment in ("1s", "61s"):
        watch.check(world.at(moment))

    assert receiver.news() == [("fired", "DatabaseUnwritable")]


def test_the_command_line_takes_a_value_only_from_its_input(cli, world):
    assert "Stored" in cli("secrets set TOCSIN_SECRET_X", input="line one\nline two\n")
    assert world.runtime.secrets.get("TOCSIN_SECRET_X") == "line one\nline two"
    assert "TOCSIN_SECRET_X" in cli("secrets")
    for words in ("TOCSIN_SECRET_X hunter2", "TOCSIN_SECRET_X=hunter2"):
        assert "hunter2" not in cli(f"secrets set {words}", code=2)

    world.post("/workspaces", {"name": "net", "path": "/a", "secret_env": {"A": "TOCSIN_SECRET_X"}})
    assert "still needed by workspace net" in cli("secrets remove TOCSIN_SECRET_X")
    assert world.items("/secrets") == []
