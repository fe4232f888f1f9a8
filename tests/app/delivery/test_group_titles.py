from tests.app.pipeline.test_flapping import flap
from tests.support.pods import deliver
from tests.support.services import Slack


def test_a_groups_title_says_where_its_one_new_alert_is_and_that_it_flaps(world, hook, receiver):
    slack = Slack(world, receiver)
    slack.add_channel(group_by=["name"], group_wait="0s", group_interval="1s")
    hook.fire("Link", host="a", severity="critical")
    deliver(world)

    flap(world, hook, 3, name="Link", host="b", severity="critical")

    titles = [text.splitlines()[0] for text in slack.texts]
    assert "Critical: Link (2 firing, 1 new on b)" in titles
    assert "Critical: Link (2 firing, 1 new on b, flapping)" in titles
