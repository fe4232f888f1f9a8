"""Under random failures, silences, edits and storms, no channel is left without a firing alert."""

import itertools
import re
from collections import defaultdict
from random import Random

import pytest

STEPS = 70
ANSWERS = (200, 200, 400, 403, 429, 500, 503)
UNLIMITED = ("hook", "grouped")
CHANNELS = (*UNLIMITED, "chat", "pager")

# The channels that the pipeline chose for each alert that fires and that no one has taken on.
CHOSEN = """
    SELECT id, host, name, json_object_keys(told) AS channel FROM alerts
    WHERE state = 'firing' AND source = 'prod'
        AND coalesce(acknowledged_at <= tocsin_now() - interval '24 hours', true)
"""
SUMMARISED = "SELECT alert_id, channel FROM deliveries WHERE is_summarised AND state = 'delivered'"


class Story:
    def __init__(self, world, receiver, seed):
        self.world, self.chance = world, Random(seed)
        self.hook = world.source()
        self.answers = dict.fromkeys(CHANNELS, 200)
        self.received, self.ids, self.incidents = set(), defaultdict(set), set()
        self.firing, self.silenced_until = {}, {}
        self.checked = 0
        self._hosts = (f"host-{number}-" for number in itertools.count())
        receiver.answer = self._answer
        window = {"retry": {"window": "30s"}}
        world.channel(receiver, "hook", **window)
        world.channel(receiver, "grouped", group_by=["name"], **window)
        chat = {"kind": "slack", "url_ref": world.secret("CHAT", f"{receiver.url}/chat")}
        pager = {"kind": "pagerduty", "routing_key_ref": world.secret("KEY", "a key for tests")}
        world.post("/channels", {"name": "chat", "group_by": None, **chat, **window})
        world.post("/channels", {"name": "pager", "url": f"{receiver.url}/pager", **pager})
        sides = {"while_firing": "event.name == 'Cause'", "inhibit": "event.name == 'Effect'"}
        world.post("/inhibitions", {"name": "cause", **sides})

    def step(self):
        moves = {
            self.fire: 8, self.storm: 0.5, self.resolve: 4, self.acknowledge: 1, self.silence: 2,
            self.misbehave: 5, self.toggle: 1, self.wait: 8, self.recover: 1,
        }  # fmt: skip
        [move] = self.chance.choices(list(moves), list(moves.values()))
        move()

    def fire(self, count=1):
        name = self.chance.choice(["Cause", "Effect", "Effect", "Disk", "Disk"])
        severity = self.chance.choice(["info", "warning", "critical", "critical"])
        hosts = list(itertools.islice(self._hosts, count))
        alerts = [{"name": name, "host": host, "severity": severity} for host in hosts]
        for host, receipt in zip(hosts, self.hook.receipts(alerts), strict=True):
            self.firing[host] = (name, receipt["id"])

    def storm(self):
        self.fire(230)

    def resolve(self, share=0.4):
        ending = [host for host in self.firing if self.chance.random() < share]
        resolves = [
            {"name": self.firing.pop(host)[0], "host": host, "status": "resolved"}
            for host in ending
        ]
        if resolves:
            self.hook.receipts(resolves)

    def acknowledge(self):
        if self.firing:
            _, alert_id = self.chance.choice(list(self.firing.values()))
            if not self.world.get(f"/alerts/{alert_id}")["acknowledged"]:
                self.world.post(f"/alerts/{alert_id}/acknowledge")

    def silence(self):
        name, length = self.chance.choice(["Effect", "Disk"]), self.chance.choice(["20s", "10m"])
        self.world.silence(length, name=name)
        self.silenced_until[name] = max(
            self.world.at(length), self.silenced_until.get(name, self.world.now)
        )

    def misbehave(self):
        self.answers[self.chance.choice(CHANNELS)] = self.chance.choice(ANSWERS)

    def toggle(self):
        self.world.patch(f"/channels/{self.chance.choice(CHANNELS)}", {"enabled": False})

    def wait(self, duration=None):
        self.world.advance(duration or self.chance.choice(["1s", "5s", "40s", "5m"]))
        for sweep in ("review", "outbox"):
            self.world.sweep(sweep)
        self.world.deliver()

    def recover(self):
        """Everything works again. Within a minute, or as the rate limit allows, all arrive."""
        self.answers = dict.fromkeys(CHANNELS, 200)
        for channel in self.world.items("/channels"):
            if not channel["enabled"]:
                self.world.patch(f"/channels/{channel['name']}", {"enabled": True})
        due = self._due()
        for _ in range(12):
            self.wait("5s")
        assert [one for one in self._missing(due) if one.channel in UNLIMITED] == []
        self._drain()
        assert self._missing(due) == []
        self.checked += len(due)

    def end_everything(self):
        self.resolve(share=1)
        for _ in range(2):
            self.wait("6m")
            self._drain()

    def _drain(self):
        for _ in range(400):
            if not self.world.sql("SELECT FROM deliveries WHERE finished_at IS NULL LIMIT 1"):
                return
            self.world.advance("1100ms")
            self.world.deliver()

    def _due(self):
        is_inhibiting = any(name == "Cause" for name, _ in self.firing.values())
        held = {name for name, until in self.silenced_until.items() if until > self.world.now}
        held |= {"Effect"} if is_inhibiting else set()
        return [row for row in self.world.sql(CHOSEN) if row.name not in held]

    def _missing(self, due):
        summarised = set(map(tuple, self.world.sql(SUMMARISED)))
        return [
            row
            for row in due
            if (row.channel, row.host) not in self.received
            and not (
                (row.id, row.channel) in summarised and (row.channel, "summary") in self.received
            )
        ]

    def _answer(self, received):
        channel, body = received.path[1:], received.body
        for entry in body.get("messages", [{"id": received.headers["Tocsin-Event-Id"], **body}]):
            if entry.get("event") == "fired":
                self.ids[channel, entry["alert"]["id"]].add(entry["id"])
        if self.answers[channel] != 200:
            return self.answers[channel]
        text = received.raw.decode()
        self.received |= {(channel, host) for host in re.findall(r"host-\d+-", text)}
        self.received |= {(channel, "summary")} if "Summary: " in text else set()
        if channel == "pager":
            is_trigger = body["event_action"] == "trigger"
            (self.incidents.add if is_trigger else self.incidents.discard)(body["dedup_key"])
        return 200


@pytest.mark.parametrize("seed", range(4))
def test_each_chosen_channel_gets_each_firing_alert_under_one_id(world, receiver, seed):
    story = Story(world, receiver, seed)

    for _ in range(STEPS):
        story.step()
    story.fire()
    story.recover()
    story.end_everything()

    assert story.checked > 0
    assert [key for key, ids in story.ids.items() if len(ids) > 1] == []
    assert story.incidents == set()
