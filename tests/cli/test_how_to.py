"""The steps in docs/how-to.md, with their files and commands as they are written."""

import re
from pathlib import Path
from textwrap import dedent

import pytest

PAGE = (Path(__file__).parents[2] / "docs/how-to.md").read_text()
TASKS = dict(re.findall(r"^## (.+?)\n(.*?)(?=^## |\Z)", PAGE, re.MULTILINE | re.DOTALL))


@pytest.fixture
def follow(world, cli, receiver):
    """Does a task, and returns what its commands printed. Every service is the test's receiver."""
    world.secret("CHAT", f"{receiver.url}/chat")
    stand_ins = {
        "kind: ntfy": f'kind: ntfy, url: "{receiver.url}"',
        "--kind slack": "--kind slack --url-ref TOCSIN_SECRET_CHAT",
    }

    def follow(title):
        text = TASKS[title]
        for written, used in stand_ins.items():
            text = text.replace(written, used)
        for name, body in re.findall(r"Save this as `(.+?)`.*?```yaml\n(.*?) *```", text, re.S):
            Path(name).write_text(dedent(body))
        # `people test` waits for a worker. The tutorial's test runs it with a real one.
        commands = re.findall(r"^(?: +|\|.*\| `)tocsin (?!people test|doctor)([^`\n]*)", text, re.M)
        return [cli(command) for command in commands]

    return follow


def test_connecting_a_sender(world, follow):
    [added] = follow("Connect a sender")
    assert world.get("/sources/prod")["hook_path"] in added


def test_sending_one_teams_alerts_to_slack(world, hook, receiver, follow):
    follow("Send alerts to Slack")
    hook.fire("SlowQuery", severity="warning", labels={"team": "db"})
    hook.fire("SlowPage", severity="warning", labels={"team": "web"})
    world.advance("10s")
    world.deliver()

    [message] = receiver.accepted
    assert b"SlowQuery" in message.raw


def test_paging_whoever_is_on_call(world, hook, receiver, follow):
    follow("Page whoever is on call")
    hook.fire(severity="critical")
    world.advance("5s")
    world.deliver()

    pages = [one.body for one in receiver.accepted if one.body["title"].startswith("Critical")]
    assert [page["topic"] for page in pages] == ["RANDOM-TOPIC-2"]


def test_silencing(world, hook, follow):
    hook.fire(host="web-1")
    covered, _, listed, _ = follow("Silence an alert")

    assert "DiskFull" in covered
    assert "Replacing the disk" in listed
    assert not world.items("/alerts")[0]["silenced"]


def test_adding_a_fix_and_asking_why(world, hook, follow):
    for title in ("Send alerts to Slack", "Page whoever is on call", "Add a guarded fix"):
        follow(title)
    hook.fire("NginxDown", host="web-1", severity="critical")

    why, person, events, explained = follow("Find out why")

    assert "systemctl restart nginx" in world.pending_approval()["will_run"]
    assert "approval 1 pending" in why
    assert "p2 was chosen" in person
    assert "awaiting_approval" in events
    assert "event.name == 'NginxDown'" in explained
