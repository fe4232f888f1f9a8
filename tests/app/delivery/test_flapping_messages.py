from tests.app.pipeline.test_flapping import flap, wait
from tests.support.services import Slack


def test_a_held_resolve_gives_the_length_of_the_whole_run(world, hook, receiver):
    slack = Slack(world, receiver)
    slack.add_channel(group_by=None)
    flap(world, hook, 6)

    wait(world, "10m")

    # From the third firing, which the channel was told of, to the end of the sixth.
    assert slack.texts[-1].startswith("Resolved: DiskFull")
    assert ", after 7m " in slack.texts[-1]
