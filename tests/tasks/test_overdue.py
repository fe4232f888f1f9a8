import pytest

from app.maintenance.sweeps import SWEEPS


@pytest.mark.parametrize("pool", ["prefork", "threads"])
def test_an_alert_escalates_while_redis_is_down(
    world, start_role, receiver, ops, hook, tmp_path, pool
):
    world.channel(receiver, "boss", min_severity=None)
    steps = [{"after": "10m", "channels": ["boss"]}]
    world.post("/escalations", {"name": "all", "when": "true", "steps": steps})
    hook.fire("Unanswered", severity="critical")
    for name in SWEEPS:
        world.sweep(name)
    words = f"worker --queue sweeps --queue deliveries --pool {pool}"
    worker = start_role(words, f"unix://{tmp_path}/absent.sock")

    world.advance("10m")

    worker.wait_until(lambda: [one for one in receiver.accepted if one.path == "/boss"])
    # The queue of probes is not this worker's.
    assert world.sql("SELECT epoch FROM sweeps WHERE name = 'checks'") == [(1,)]
    worker.child.ask_to_stop()
    assert worker.exit_code() == 0
