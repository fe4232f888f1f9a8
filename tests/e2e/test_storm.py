from tests.support.bodies import alert, group
from tests.support.services import Slack
from tests.support.waiting import eventually


def test_a_storm_is_one_slack_message_even_if_killed_while_it_gathers(new_instance, receiver):
    instance = new_instance(secret_slack=receiver.url + Slack.path).start()
    slack = Slack(instance, receiver)
    channel = {"name": "chat", "kind": "slack", "url_ref": "TOCSIN_SECRET_SLACK"}
    instance.post("/channels", {**channel, "group_wait": "5s", "group_interval": "1s"})
    hook = instance.source(kind="alertmanager")

    def post_storm(status):
        alerts = [alert("NodeDown", status, instance=f"node-{number}") for number in range(500)]
        for start in range(0, 500, 100):
            hook.receipts(group(*alerts[start : start + 100]))

    post_storm("firing")
    instance.kill_everything()
    assert receiver.attempts == []
    instance.start()
    eventually(lambda: instance.count("/deliveries?state=delivered") == 500)
    post_storm("resolved")
    eventually(lambda: instance.count("/deliveries?state=delivered") == 1000)

    assert [text.partition("\n")[0] for text in slack.texts] == [
        "Warning: NodeDown (500 firing)",
        "Resolved: NodeDown (500 resolved)",
    ]
