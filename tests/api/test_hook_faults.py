"""Senders give up on a 4xx, so a hook may answer one only for what the sender did."""

import pytest
from marshmallow import ValidationError

from app.base import errors
from app.pipeline import committer
from app.store.configuration import ConfigCache

FAULTS = [
    ValidationError({"url": ["Unknown field."]}),
    errors.Invalid("when", "It does not compile."),
    errors.Conflict("It is in use."),
    errors.NotFound("No channel has this name."),
    errors.TooLarge("The template is too large."),
]


def raising(fault):
    def fail(*_args, **_kwargs):
        raise fault

    return fail


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: type(fault).__name__)
@pytest.mark.parametrize("step", [(ConfigCache, "at_head"), (committer, "process")])
def test_a_fault_of_tocsins_own_is_answered_with_503(world, hook, monkeypatch, step, fault):
    world.restart()
    monkeypatch.setattr(*step, raising(fault))

    status, answer = hook.raw({"name": "DiskFull"})

    assert status == 503, answer


def test_so_is_one_that_a_ping_meets(world, monkeypatch):
    path = world.post("/heartbeats", {"name": "backup", "period": "1h"})["ping_path"]
    monkeypatch.setattr(ConfigCache, "at_head", raising(FAULTS[0]))

    assert world.send("GET", path, b"", {})[0] == 503


def test_so_is_a_token_whose_secret_has_gone(world):
    token = "a-token-of-the-senders-own"
    reference = world.secret("HOOK", token)
    world.post("/sources", {"name": "own", "kind": "generic", "token_ref": reference})
    (world.settings["secrets_dir"] / reference).unlink()

    status, answer = world.send("POST", f"/hook/{token}", b'{"name": "DiskFull"}', {})

    assert (status, "cannot read the secret" in answer["message"]) == (503, True)
