import json

import requests

from tests.support.bodies import awkward_alert


def test_a_real_server_takes_every_message_as_text(world, hook, ntfy):
    topic_ref = world.secret("TOPIC", "hard-to-guess\n")
    world.post("/channels", {"name": "phone", "kind": "ntfy", "url": ntfy, "topic_ref": topic_ref})
    hook.fire(host="db-1", severity="critical", summary="97% used")
    for filler in ("😀", '"\\\n'):
        hook.send(awkward_alert(filler))
    world.advance("10s")
    world.deliver()

    lines = requests.get(f"{ntfy}/hard-to-guess/json?poll=1", timeout=30).text.split("\n")[:-1]
    *awkward, plain = sorted(map(json.loads, lines), key=lambda message: message["title"])
    assert (plain["title"], plain["priority"]) == ("Critical: DiskFull on db-1", 5)
    assert plain["message"].startswith("97% used")
    assert [action["label"] for action in plain["actions"]] == ["Alert"]
    assert ["attachment" in message for message in awkward] == [False, False]


def test_a_topics_url_is_refused(world):
    spec = {"name": "phone", "kind": "ntfy", "url": "https://localhost/ops", "topic": "ops"}

    assert "without the topic" in world.post("/channels", spec, expect=422)["message"]


def test_a_viewer_cannot_learn_the_topic_and_so_read_its_approval_links(world, receiver):
    spec = {"name": "push", "kind": "ntfy", "url": receiver.url, "approvals": True}
    world.post("/channels", {**spec, "topic": "private-topic-1"})
    world.post("/config/apply", {"config": {"channels": [{**spec, "topic": "private-topic-2"}]}})
    viewer = world.token_for("viewer")

    for path in ("/channels", "/channels/push", "/config", "/audit"):
        assert "private-topic" not in str(world.get(path, token=viewer))
    world.post("/channels/push/preview", {}, token=viewer, expect=403)
    assert world.get("/channels/push")["topic"] == "private-topic-2"
