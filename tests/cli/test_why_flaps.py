from tests.app.pipeline.test_flapping import flap
from tests.support.services import PagerDuty


def test_a_channel_that_knows_of_the_flapping_counts_as_notified(cli, world, hook, receiver):
    PagerDuty(world, receiver).add_channel()
    flap(world, hook, 3)

    assert "yes channel ops: it already knows" in cli(f"why {hook.fire()['alert_id']}")
