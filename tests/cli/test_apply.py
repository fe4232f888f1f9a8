from pathlib import Path

import pytest

from app.config_files.document import SECTIONS
from tests.support.command_line import write
from tests.support.populating import AWKWARD

FILE = """
sources: [{name: prod, kind: generic}]
channels: [{name: ops, kind: slack, url_ref: TOCSIN_SECRET_OPS}]
rules:
  - {name: route, when: "true", action: {kind: notify, channels: [ops]}, cooldown: 60m}
"""
EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def applied(cli):
    write("tocsin.yaml", FILE)
    cli("config apply tocsin.yaml")


def test_diff_shows_what_apply_then_does_once(cli, world):
    write("tocsin.yaml", FILE)
    before = world.dump()
    assert "+ rule route\n    when: true" in cli("config diff tocsin.yaml --exit-code", code=7)
    assert world.dump() == before

    assert cli("config apply tocsin.yaml").endswith("3 items changed.\n")
    assert [entry["action"] for entry in world.items("/audit")][1:] == ["alert.config.apply"]
    after = world.dump()
    assert cli("config apply tocsin.yaml").endswith("No changes.\n")
    assert world.dump() == after

    write("tocsin.yaml", FILE.replace("60m", "2h"))
    assert "~ rule route\n    cooldown: 1h -> 2h\n" in cli("config diff tocsin.yaml")


def test_one_refused_item_stops_all_of_it_and_is_located(cli, world):
    world.restart(egress_allow="")
    write("a.yaml", FILE)
    write("b.yaml", "channels:\n- name: own\n  kind: webhook\n  url: https://127.0.0.1/\n")
    before = world.dump()

    assert "b.yaml:4: channel own: url: 127.0.0.1 is" in cli("config apply .", code=1)
    assert world.dump() == before


def test_only_prune_deletes_and_only_what_a_file_managed(cli, world, applied):
    world.source("by-hand")
    write("renamed.yaml", "channels: [{name: ops, kind: slack, url_ref: TOCSIN_SECRET_OPS}]")

    assert "rule route stays: --prune would delete it" in cli("config apply renamed.yaml")
    assert world.count("/rules") == 1
    output = cli("config apply renamed.yaml --prune")
    assert "- rule route" in output and "source by-hand stays: no file manages it" in output
    assert [source["name"] for source in world.items("/sources")] == ["by-hand"]

    world.rule("needs-it")
    write("empty.yaml", "{}")
    assert "ops is used by rule needs-it" in cli("config apply empty.yaml --prune", code=6)


def test_editing_a_managed_item_elsewhere_warns(cli, world, applied):
    assert world.get("/rules/route")["managed_by"] == "tocsin.yaml"

    assert "Warning: route is managed by tocsin.yaml" in cli("rules edit route --cooldown 5m")
    assert "cooldown: 5m -> 1h" in cli("config apply tocsin.yaml")
    assert "Warning: route is managed by tocsin.yaml" in cli("rules remove route")
    assert world.rule()["managed_by"] is None


def test_changing_a_job_needs_execute_but_keeping_one_does_not(cli, world):
    job = "rules: [{name: fix, when: 'false', action: {kind: shell, argv: [x]}}]\n"
    write("a.yaml", job)
    admin, operator = cli.environment["TOCSIN_TOKEN"], world.token_for("operator")
    cli.environment["TOCSIN_TOKEN"] = operator
    assert "execute permission" in cli("config apply a.yaml", code=4)

    cli.environment["TOCSIN_TOKEN"] = admin
    cli("config apply a.yaml")
    cli.environment["TOCSIN_TOKEN"] = operator
    write("a.yaml", job + "sources: [{name: prod, kind: generic}]")
    assert cli("config apply a.yaml").endswith("1 item changed.\n")


def test_a_channel_cannot_send_a_jobs_secret_away(cli, world):
    write(
        "a.yaml",
        """
        workspaces: [{name: net, path: /srv/net, secret_env: {KEY: TOCSIN_SECRET_CLOUD}}]
        channels:
          - {name: out, kind: goalert, url: "https://localhost", token_ref: TOCSIN_SECRET_CLOUD}
        """,
    )

    assert "belongs to workspace net" in cli("config apply a.yaml", code=1)


def test_export_round_trips_through_an_empty_instance(cli, world, postgres, template):
    world.secret("PROD_HOOK", "a hook token of enough characters")
    cli("config apply", EXAMPLES / "kubernetes")
    world.post("/netgroups", {"name": "lan", "prefixes": ["192.0.2.0/24"]})
    world.post("/workspaces", {"name": "no", "git": {"url": "file:///srv/net"}, "env": {"A": "on"}})
    world.post("/projects", {"name": "007", "path": "/srv/infra"})
    world.post("/checks", {"name": "db", "kind": "tcp", "targets": ["127.0.0.1:9"]})
    world.post("/heartbeats", {"name": "backup", "period": "24h"})
    call = {"name": "call", "kind": "http", "url": "https://127.0.0.1/{{ host }}"}
    params = {"host": {"from": "host", "allow": ["web-1"]}}
    world.post("/runbooks", {"name": "flush", "params": params, "steps": [call]})
    plan = {"kind": "tofu-plan", "workspace": "no"}
    world.post("/schedules", {"name": "drift", "cron": "0 3 * * *", "action": plan})
    everything = {"global": True, "confirm": True}
    world.post("/windows", {"name": "night", "cron": "0 3 * * *", "until": "06:00", **everything})
    world.job_rule(plan, cooldown=None, on="resolved", description=AWKWARD)
    world.patch("/channels/pager", {"remind_every": None, "template": "{{ title }}\n{{ text }}\n"})
    whole = {section: world.items(f"/{section}") for section in ("rules", "sources")}
    exported = cli.run("config export").stdout
    assert all(f"\n{section}:\n" in f"\n{exported}" for section in SECTIONS)

    tokens = world.sql("SELECT name, role, digest, created_at, created_by FROM tokens")[0]
    world.restart(database_url=postgres.url_of(postgres.new_database(template)))
    world.sql(
        "INSERT INTO tokens VALUES (1, %(name)s, %(role)s, %(digest)s, now(), '')",
        **tokens._asdict(),
    )
    Path("export.yaml").write_text(exported)
    cli("config apply export.yaml")

    assert cli.run("config export").stdout == exported
    for section, items in whole.items():
        for item in items:
            assert world.get(f"/{section}/{item['name']}") == {**item, "managed_by": "export.yaml"}
