"""Random histories, posted in random batches, must give what the simple model gives."""

from collections import Counter
from datetime import timedelta
from random import Random

import pytest

from tests.app.pipeline.model import CAP, COOLDOWN, LEVELS, Model
from tests.support.bodies import alert, group

TEAMS = {"A": "db", "B": "db", "C": "db", "D": "web"}
STEPS = 150


class Story:
    def __init__(self, world, seed, largest_batch):
        self.world = world
        self.hook = world.source(kind="alertmanager")
        self.model = Model()
        self.zero = world.now
        # Separate streams, so that every batch size sees the same history.
        self.history, self.splitting = Random(seed), Random(largest_batch)
        self.largest_batch = largest_batch
        self.seen = Counter()

    def step(self):
        moves = [self.post, self.wait, self.silence, self.acknowledge, self.close, self.review]
        [move] = self.history.choices(moves, weights=[12, 10, 1, 1, 1, 3])
        move(self.history.choice(list(TEAMS)))

    def post(self, _name):
        bodies, expected = zip(
            *(self.event() for _ in range(self.history.randint(1, 8))), strict=True
        )
        outcomes = []
        while len(outcomes) < len(bodies):
            size = self.splitting.randint(1, self.largest_batch)
            outcomes += self.hook.outcomes(group(*bodies[len(outcomes) :][:size]))
        assert tuple(outcomes) == expected
        self.seen.update(outcomes)

    def event(self):
        name = self.history.choice(list(TEAMS))
        level = self.history.randrange(len(LEVELS))
        minute = self.model.now - self.history.choice([0, 0, 1, 3, 8, 30])
        moment = self.zero + timedelta(minutes=minute)
        labels = {"team": TEAMS[name], "severity": LEVELS[level]}
        if self.history.random() < 0.3:
            body, outcome = alert(name, "resolved", ends=moment), self.model.resolved(name, minute)
        else:
            body = alert(name, starts=moment, **labels)
            outcome = self.model.firing(name, TEAMS[name], level, minute)
        return {**body, "fingerprint": name}, outcome

    def wait(self, _name):
        minutes = self.history.choice([1, 1, 2, 3, 5, 10, 600])
        self.model.now += minutes
        self.world.advance(f"{minutes}m")

    def silence(self, name):
        self.model.silenced_until[name] = self.model.now + 7
        self.world.silence("7m", name=name)

    def acknowledge(self, name):
        if name in self.model.open and not self.model.is_acknowledged(name):
            self.model.open[name].acknowledged_at = self.model.now
            self.world.post(f"/alerts/{self.open_alerts()[name]['id']}/acknowledge")

    def close(self, name):
        if name in self.model.open:
            self.model.end(name)
            self.world.post(f"/alerts/{self.open_alerts()[name]['id']}/close")

    def review(self, _name):
        self.model.review()
        self.world.sweep("review")

    def open_alerts(self):
        return {one["name"]: one for one in self.world.items("/alerts?state=firing&source=prod")}

    def messages(self):
        return self.world.sql(
            """SELECT alerts.name, kind, channel
            FROM deliveries JOIN alerts ON alerts.id = alert_id
            WHERE kind <> 'reminder' ORDER BY deliveries.id"""
        )


def by_alert_and_channel(messages):
    return sorted(map(tuple, messages), key=lambda message: (message[0], message[2]))


@pytest.mark.parametrize("largest_batch", [1, 3, 100])
@pytest.mark.parametrize("seed", range(6))
def test_the_stored_pipeline_agrees_with_the_model(world, receiver, seed, largest_batch):
    world.channel(receiver, "ops", min_severity=None)
    world.channel(receiver, "pager", min_severity="critical")
    world.rule(when="event.labels.team == 'db'", cooldown=f"{COOLDOWN}m", daily_cap=CAP)
    story = Story(world, seed, largest_batch)

    for _ in range(STEPS):
        story.step()

    assert by_alert_and_channel(story.messages()) == by_alert_and_channel(story.model.messages)
    severities = {name: one["severity"] for name, one in story.open_alerts().items()}
    assert severities == {name: LEVELS[one.level] for name, one in story.model.open.items()}
    assert {"stale", "duplicate", "capped", "cooldown", "notified", "recorded"} <= story.seen.keys()
