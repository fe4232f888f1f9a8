"""Tocsin runs in this process with no worker, so no generated address or command is ever used."""

import pytest
import schemathesis
from hypothesis import given, settings
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from tests.support.populating import populate

CHECKS = [
    not_a_server_error,
    status_code_conformance,
    content_type_conformance,
    response_schema_conformance,
]


def existing(world, path):
    """Path parameters that name something, since a generated one would only ever get a 404."""
    collection, _, rest = path.removeprefix("/api/v1").partition("/{")
    if not rest or not path.startswith("/api/") or collection == "/tokens":
        return {}
    parameter = rest.partition("}")[0]
    keys = [
        item.get("id") or item.get("name") or item[parameter] for item in world.items(collection)
    ]
    return {parameter: keys[0]} if keys else {}


@pytest.mark.parametrize("mode", GenerationMode, ids=lambda mode: mode.value)
def test_schemathesis_finds_no_5xx_and_no_mismatch(world, receiver, examples, mode, subtests):
    def from_loopback(environ, start_response):
        return world.app({**environ, "REMOTE_ADDR": "127.0.0.1"}, start_response)

    hook_token = populate(world, receiver).removeprefix("/hook/")
    world.post("/projects", {"name": "infra", "path": "/srv/infra"})
    schema = schemathesis.openapi.from_wsgi("/api/openapi.json", from_loopback)
    operations = [result.ok() for result in schema.get_all_operations()]
    assert len(operations) > 100

    for operation in sorted(operations, key=lambda one: one.method == "delete"):
        is_hook = operation.path.startswith("/hook")
        headers = {"Authorization": f"Bearer {hook_token if is_hook else world.token}"}
        real = {"token": hook_token} if is_hook else existing(world, operation.path)
        if mode is GenerationMode.POSITIVE or can_be_got_wrong(operation):
            with subtests.test(operation.label):
                try_operation(operation, mode, headers, real, examples(3))


def can_be_got_wrong(operation):
    """A hook's body is declared as any JSON, and test_bodies.py damages those."""
    return operation.path.startswith("/api/") and (operation.body or operation.query)


def try_operation(operation, mode, headers, real, count):
    @settings(max_examples=count)
    @given(operation.as_strategy(generation_mode=mode))
    def check(case):
        for name in real.keys() & (case.path_parameters or {}).keys():
            case.path_parameters[name] = real[name]
        case.call_and_validate(headers=headers, checks=CHECKS)

    check()
