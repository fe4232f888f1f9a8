from tests.app.pipeline.test_flapping import flap
from tests.support.services import PagerDuty


def test_a_channel_that_knows_of_the_flapping_counts_as_notified(cli, world, hook, receiver):
    PagerDuty(world, receiver).add_channel()
    flap(world, hook, 3)

    assert "yes channel ops: it already knows" in cli(f"why {hook.fire()['alert_id']}")


def test_a_severity_that_swings_is_not_said_to_have_fired_three_times(cli, world, hook, receiver):
    PagerDuty(world, receiver).add_channel()
    for severity in ("warning", "critical") * 3:
        world.advance("6m")
        alert_id = hook.fire(severity=severity)["alert_id"]

    assert "flapping: it became critical 3 times in 30m" in cli(f"why {alert_id}")


def test_a_message_that_is_on_its_way_is_marked_neither_yes_nor_no(cli, hook, ops):
    assert "... channel ops: queued" in cli(f"why {hook.fire()['alert_id']}")
