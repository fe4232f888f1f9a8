"""Alertmanager's API against Alertmanager's own OpenAPI document."""

import pytest
import schemathesis
from schemathesis import GenerationMode

from tests.bad_input.test_api import try_operation
from tests.support.alertmanager_api import AlertmanagerApi
from tests.support.populating import populate
from tests.support.programs import alertmanager_openapi


@pytest.mark.parametrize("mode", GenerationMode, ids=lambda mode: mode.value)
def test_schemathesis_finds_no_5xx_and_no_mismatch(world, receiver, examples, mode, subtests):
    def from_loopback(environ, start_response):
        return world.app({**environ, "REMOTE_ADDR": "127.0.0.1"}, start_response)

    populate(world, receiver)
    api = AlertmanagerApi(world)
    api.fire({"alertname": "A", "team": "db"}, {"team": "web"}, {"alertname": "Watchdog"})
    world.post("/silences", {"global": True, "confirm": True, "for": "1h"})
    real = {"silenceID": api.silence(world.now, world.at("1h"), ("team", "=", "db"))}
    headers = {"Authorization": f"Bearer {world.token}"}

    schema = schemathesis.openapi.from_dict(alertmanager_openapi())
    schema.app = from_loopback
    operations = [result.ok() for result in schema.get_all_operations()]
    assert len(operations) == 9

    # The lists come last, so that they show whatever the posts got in.
    for operation in sorted(operations, key=lambda one: one.method == "get"):
        if mode is GenerationMode.POSITIVE or operation.body or operation.query:
            with subtests.test(operation.label):
                try_operation(operation, mode, headers, real, examples(20))
