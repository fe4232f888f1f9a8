import hmac
import zipfile
from pathlib import Path

import pytest

from app.base.errors import CannotStart, Conflict, Unreadable
from app.base.keys import Keyring
from app.jobs.plans import read_plan
from app.maintenance.backups import Backup, write_backup
from app.store.db import Database
from app.store.tables import metadata
from tests.support.actions import shell
from tests.support.populating import AWKWARD, populate
from tests.support.waiting import eventually
from tocsin.preparing import create_admin_token, prepare_database
from tocsin.restoring import drill, restore

FIXTURES = Path(__file__).with_name("schemas")
REVISIONS = sorted(fixture.stem for fixture in FIXTURES.glob("*.zip"))
CONNECTIONS = """
    SELECT count(*) FROM pg_stat_activity
    WHERE datname = current_database() AND application_name = 'tocsin'
"""


def back_up(world, path):
    with path.open("wb") as file:
        world.runtime.run(lambda work: write_backup(work, file, {}))
    return Backup(path)


def rows_of(world):
    return {name: sorted(world.sql(f"SELECT t::text FROM {name} AS t")) for name in metadata.tables}


def move_to_restored(world, postgres, backup):
    url = postgres.url_of(postgres.new_database())
    database = Database(url)
    restore(database, backup, world.runtime.keyring, replace=False)
    database.engine.dispose()
    world.restart(database_url=url)


def test_a_restored_backup_has_every_row_and_its_hooks_work(
    world, postgres, receiver, tmp_path, request
):
    path = populate(world, receiver)
    before = rows_of(world)
    assert [name for name, rows in before.items() if not rows] == []
    backup = back_up(world, tmp_path / "backup.zip")
    if request.config.getoption("--write-schema-fixture"):
        (FIXTURES / f"{backup.manifest.schema}.zip").write_bytes(
            (tmp_path / "backup.zip").read_bytes()
        )
    world.send("POST", path, b'{"name": "AfterTheBackup"}', {})
    seen_by_receivers = world.items("/deliveries")[-1]["id"]

    move_to_restored(world, postgres, backup)

    assert rows_of(world) == before
    assert world.send("POST", path, b'{"name": "AfterTheRestore"}', {})[0] == 200
    assert world.items("/deliveries")[-1]["id"] > seen_by_receivers


@pytest.mark.parametrize("revision", REVISIONS)
def test_what_was_stored_under_each_schema_opens_whole(world, postgres, revision):
    backup = Backup(FIXTURES / f"{revision}.zip")

    move_to_restored(world, postgres, backup)

    counts = {name: len(rows) for name, rows in rows_of(world).items()}
    assert {table.name: table.rows for table in backup.manifest.tables}.items() <= counts.items()
    world.token = create_admin_token(world.runtime, "reader")
    lists = "sources netgroups channels rules workspaces schedules heartbeats checks silences"
    for name in f"{lists} alerts deliveries jobs approvals audit".split():
        assert world.items(f"/{name}"), name
    events = world.items("/events?source=prod")
    assert (events[0]["summary"], world.job_output(1).splitlines()[-1]) == (AWKWARD, "mended")
    assert all(world.get(f"/events/{event['id']}/explain")["rules"] for event in events)
    assert world.runtime.run(lambda work: read_plan(work, world.runtime.keyring, 1)) == b"a plan"


def test_jobs_that_may_have_run_since_do_not_run_again(world, postgres, tmp_path):
    world.start_job(shell("true"))
    world.start_job(shell("true"), require_approval=True)

    move_to_restored(world, postgres, back_up(world, tmp_path / "backup.zip"))

    assert world.job_states() == ["cancelled"] * 2


def test_a_restore_refuses_the_wrong_key_a_live_instance_and_one_with_data(world, hook, tmp_path):
    prepare_database(world.runtime)
    backup, keyring = back_up(world, tmp_path / "backup.zip"), world.runtime.keyring
    hook.fire()
    database = Database(world.settings["database_url"])

    with pytest.raises(CannotStart, match="master key"):
        restore(database, backup, Keyring("another key altogether"), replace=True)
    with pytest.raises(Conflict, match="Stop every role"):
        restore(database, backup, keyring, replace=True)
    world.close()
    # The server notes a closed connection a moment later.
    eventually(lambda: database.run(lambda tx: tx.execute_sql(CONNECTIONS, {}).scalar()) == 1)
    with pytest.raises(Conflict, match="--replace"):
        restore(database, backup, keyring, replace=False)
    restore(database, backup, keyring, replace=True)

    assert (world.count("/events"), world.count("/sources")) == (0, 1)


def test_only_a_sound_backup_passes_the_drill_that_the_monitor_reads(world, hook, tmp_path):
    hook.fire()
    sound = back_up(world, tmp_path / "sound.zip")
    with (
        zipfile.ZipFile(tmp_path / "sound.zip") as original,
        zipfile.ZipFile(tmp_path / "bad.zip", "w") as copy,
    ):
        for name in original.namelist():
            copy.writestr(name, b"" if name == "events" else original.read(name))
    (tmp_path / "cut.zip").write_bytes((tmp_path / "sound.zip").read_bytes()[:500])

    with pytest.raises(Unreadable, match="not a complete Tocsin backup"):
        Backup(tmp_path / "cut.zip")
    with pytest.raises(Unreadable, match="events table is damaged"):
        drill(world.runtime.database, Backup(tmp_path / "bad.zip"))
    assert world.evaluate("restore-unverified", "99d") == []

    drill(world.runtime.database, sound)
    assert world.evaluate("restore-unverified", "35d") == ["database"]
    drill(world.runtime.database, sound)
    assert world.evaluate("restore-unverified") == []
    assert world.sql("SELECT datname FROM pg_database WHERE datname ~ 'drill'") == []


def test_during_a_key_rotation_old_credentials_work_beside_the_new(world, hook):
    prepare_database(world.runtime)
    ping = world.post("/heartbeats", {"name": "backup", "period": "1h"})["ping_path"]
    link = world.link_to(world.start_job(shell("true"), require_approval=True))
    body, old_process = b'{"name": "A"}', world.app
    digest = hmac.digest(hook.signing_secret.encode(), body, "sha256").hex()

    def old_credentials():
        posted = hook.raw(body, {"X-Tocsin-Signature": f"sha256={digest}"})
        return [posted[0], world.send("GET", ping, b"", {})[0], world.visit(link)[0]]

    world.restart(previous_master_key=world.settings["master_key"], master_key="the new master key")
    prepare_database(world.runtime)
    new_path = world.get("/sources/prod")["hook_path"]
    assert (old_credentials(), new_path == hook.path) == ([200] * 3, False)
    assert old_process.test_client().get("/readyz").status_code == 200

    world.restart(previous_master_key=None)
    prepare_database(world.runtime)
    assert (old_credentials(), world.send("POST", new_path, body, {})[0]) == ([404] * 3, 200)
