"""What keeps the configure permission away from jobs' and sources' secrets."""

import json

import pytest
from marshmallow import Schema, fields

from app.base.fields import SecretRef, VariantField, fields_of
from app.base.secret_fields import Purpose, secrets_in
from app.domain.config.kinds import KINDS
from tests.support.actions import script
from tests.support.stored_config import spoil, store_row

NAME = "TOCSIN_SECRET_X"
VALUE = "a-value-that-is-long-enough"
JOB = script('echo "$A" | tr a-z A-Z', secret_env={"A": NAME})
OWNERS = [
    ("rules", {"when": "true", "action": JOB, "enabled": False}),
    ("schedules", {"every": "1h", "action": JOB}),
    ("workspaces", {"path": "/srv", "secret_env": {"A": NAME}}),
    ("sources", {"kind": "generic", "token_ref": NAME}),
]


def signed_channel(receiver):
    return {"name": "out", "kind": "webhook", "url": receiver.url, "secret_ref": NAME}


@pytest.mark.parametrize(("section", "spec"), OWNERS, ids=[one for one, _ in OWNERS])
def test_a_channel_never_shares_a_secret_in_either_order(world, receiver, section, spec):
    world.store_secret("X", VALUE)
    owner, channel = {"name": "own", **spec}, signed_channel(receiver)

    def apply(**config):
        return json.dumps(world.post("/config/apply", {"config": config}, expect=422))

    assert "belongs to" in apply(channels=[channel], **{section: [owner]})
    world.post("/channels", {**channel, "enabled": False})
    assert "channel out" in json.dumps(world.post(f"/{section}", owner, expect=422))
    assert "channel out" in apply(**{section: [owner]})

    world.delete("/channels/out")
    world.post(f"/{section}", owner)
    assert f"{section[:-1]} own" in json.dumps(world.post("/channels", channel, expect=422))
    assert f"{section[:-1]} own" in apply(channels=[channel])


def test_a_job_started_by_hand_or_an_unreadable_rule_counts_too(world, receiver):
    world.post("/channels", signed_channel(receiver))
    world.post("/jobs", {"action": JOB}, expect=422)
    world.delete("/channels/out")

    world.job_rule(JOB)
    spoil(world, "rule", "fix")
    world.post("/channels", signed_channel(receiver), expect=422)
    world.delete("/rules/fix")

    world.store_secret("X", VALUE)
    world.start_job(JOB)
    world.store_secret("X", "a newer value")
    refusal = world.post("/channels", signed_channel(receiver), expect=422)
    assert "A job has used" in json.dumps(refusal)


def test_sharing_that_an_earlier_release_stored_still_delivers(world, receiver, hook):
    world.secret("X", VALUE)
    workspace, channel = {"name": "net", **OWNERS[2][1]}, signed_channel(receiver)
    world.post("/workspaces", workspace)
    store_row(world, "channel", "out", channel)

    world.post("/config/apply", {"config": {"workspaces": [workspace], "channels": [channel]}})
    hook.fire()
    world.deliver()

    assert receiver.accepted[0].is_signed_with(VALUE)
    world.patch("/channels/out", {"url": f"{receiver.url}/elsewhere"}, expect=422)
    world.patch("/channels/out", {"enabled": False})
    world.patch("/channels/out", {"enabled": True}, expect=422)


@pytest.mark.parametrize("history", ["new", "overwritten", "deleted"])
def test_a_job_gets_only_what_someone_with_execute_wrote(world, history):
    operator = world.token_for("operator")
    if history != "new":
        world.store_secret("X", "from an admin")
    if history == "deleted":
        world.delete(f"/secrets/{NAME}", token=operator)
    world.store_secret("X", "from an operator", token=operator)

    refused = world.start_job(JOB)
    world.run_jobs()
    world.store_secret("X", "from an admin")
    allowed = world.start_job(script('echo "$A" | tr a-z A-Z; echo "$A"', secret_env={"A": NAME}))
    world.run_jobs()

    assert "without the execute permission" in world.job(refused)["error"]
    assert "OPERATOR" not in world.job_output(refused)
    assert "FROM AN ADMIN\n[redacted]\n" in world.job_output(allowed)


def test_only_execute_can_change_a_jobs_secret(world):
    operator = world.token_for("operator")
    world.post("/projects", {"name": "infra", "git": {"url_ref": NAME}})

    world.store_secret("X", "file:///srv/mine", token=operator, expect=403)
    world.store_secret("X", "file:///srv/infra")
    world.delete(f"/secrets/{NAME}", token=operator, expect=403)


def examples(schema):
    """For each secret field at any depth: its name, and an item in which only it is set."""
    for name, field in schema.fields.items():
        found = list(values_naming_a_secret(field))
        assert found or not name.endswith("_ref"), f"{name} must be a SecretRef"
        for value in found:
            item = object.__new__(schema.model)
            for one in fields_of(schema.model):
                object.__setattr__(item, one, value if one == name else None)
            yield name, item


def values_naming_a_secret(field):
    match field:
        case SecretRef():
            yield NAME
        case fields.List():
            yield from ([one] for one in values_naming_a_secret(field.inner))
        case fields.Dict():
            yield from ({"key": one} for one in values_naming_a_secret(field.value_field))
        case fields.Nested():
            yield from (item for _, item in examples(field.schema))
        case VariantField():
            yield from (item for one in field.variants.schemas for _, item in examples(one()))
        case fields.Field():
            # Another sort of container. It must load into a dataclass that declares the secret.
            parts = {**vars(type(field)), **vars(field)}
            for name, part in parts.items():
                assert not isinstance(part, SecretRef), f"secrets_in cannot see {field}.{name}"
                if isinstance(part, Schema) and name not in ("parent", "root"):
                    yield from (item for _, item in examples(part))


def test_every_secret_field_is_found_and_declares_its_purpose():
    expected = {"source": Purpose.SOURCE} | dict.fromkeys(
        ("rule", "schedule", "workspace", "project"), Purpose.JOB
    )
    kinds_with_secrets = set()
    for kind in KINDS.values():
        for name, item in (one for schema in kind.schemas for one in examples(schema())):
            purposes = [use.purpose for use in secrets_in(item)]
            # Slack's signing secret lets Slack in, as a source's token does.
            usual = Purpose.SOURCE if name == "signing_secret_ref" else Purpose.RECEIVER
            assert purposes == [expected.get(kind.name, usual)], (kind.name, name)
            kinds_with_secrets.add(kind.name)

    # A new kind with a secret must be added here, or above if it runs jobs.
    assert kinds_with_secrets - {"check"} == {*expected, "channel"}
