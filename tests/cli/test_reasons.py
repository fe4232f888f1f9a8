import pytest


@pytest.mark.parametrize("command", ["why DiskFull", "events", "events explain {id}"])
def test_a_time_in_a_reason_names_its_zone(cli, world, hook, command):
    world.post("/silences", {"match": "host=db", "for": "1h"})
    event = hook.fire("DiskFull", host="db")

    assert " UTC (1 swallowed)" in cli(command.format(id=event["id"]))
