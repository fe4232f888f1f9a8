"""Random histories of one condition. A small model says what each channel must believe."""

from datetime import UTC, datetime, timedelta
from random import Random

import pytest

from app.backtest.simulator import Simulator
from app.config_files.document import config_of, read_entries
from app.decide.model import input_of
from app.domain.events.model import FIRING, RESOLVED, Cause, Event, dedup_key
from app.domain.messages.model import DeliveryKind
from app.domain.policies.silence import Silence
from app.domain.policies.silence_request import SilenceRequestSchema

MINUTE = timedelta(minutes=1)
SETTLED, WINDOW = 10 * MINUTE, 30 * MINUTE
NODE_DOWN = {"while_firing": "event.name == 'NodeDown'", "inhibit": "event.name == 'Down'"}


def configuration(*, is_chat_on=True, **sections):
    chat = {"kind": "slack", "url_ref": "TOCSIN_SECRET_CHAT"}
    channels = [
        {"name": "chat", **chat, "enabled": is_chat_on},
        {"name": "second", **chat, "min_severity": None},
        {"name": "program", "kind": "webhook", "url": "https://127.0.0.1/program"},
    ]
    sources = [{"name": "prod", "kind": "alertmanager"}]
    return config_of(read_entries({"sources": sources, "channels": channels, **sections}))


def event_of(name, status, severity="warning"):
    return Event(source="prod", kind="generic", name=name, status=status, severity=severity)


KEY = dedup_key(event_of("Down", FIRING))


class Run:
    """The real decisions, and the messages that they queue about the alert Down."""

    def __init__(self, config):
        self.now = datetime(2027, 1, 4, 12, tzinfo=UTC)
        self.simulator = Simulator(
            config, self.now, expires=lambda alert: False, progress_job=lambda job, now: None
        )
        self.messages = {name: [] for name in config.channels}

    def post(self, status, severity="warning", name="Down"):
        event = event_of(name, status, severity)
        item = input_of(Cause.RECEIVED, dedup_key(event), event)
        self._note(self.simulator.decide([item], self.now))

    def act(self, cause, by="p1"):
        self._note(self.simulator.follow_up(cause, KEY, self.now, by))

    def wait(self, duration):
        self.now += duration
        for changes in self.simulator.run_timers(self.now):
            self._note(changes)

    def believes_it_fires(self, channel):
        return bool(self.messages[channel]) and self.messages[channel][-1][1] != RESOLVED

    def _note(self, changes):
        for one in changes.deliveries:
            if one.key == KEY and one.kind in ("fired", "reminder", "resolved"):
                self.messages[one.channel].append((self.simulator.now, one.kind))


class Model:
    """What a chat channel gets when nothing mutes the alert."""

    def __init__(self):
        self.messages, self.firings = [], []
        self.is_flapping = False
        self.severity = self.settles_with = self.settles_at = None

    def fire(self, now, severity):
        self.firings.append(now)
        is_rise = (self.severity, severity) == ("warning", "critical")
        if not self.is_flapping or is_rise:
            self.messages.append((now, DeliveryKind.FIRED))
        self.severity = severity
        self.is_flapping = self.is_flapping or self._has_three_firings(now)
        if self.is_flapping:
            self.settles_with, self.settles_at = DeliveryKind.FIRED, now + SETTLED

    def resolve(self, now):
        if self.is_flapping and (self.settles_at or self._has_three_firings(now)):
            self.settles_with, self.settles_at = DeliveryKind.RESOLVED, now + SETTLED
        else:
            self.messages.append((now, DeliveryKind.RESOLVED))
            self.is_flapping = False

    def wait(self, until):
        if self.settles_at and self.settles_at <= until:
            self.messages.append((self.settles_at, self.settles_with))
            self.is_flapping = self.settles_with is DeliveryKind.FIRED
            self.settles_at = None

    def _has_three_firings(self, now):
        return sum(now - at < WINDOW for at in self.firings) >= 3


def some_time(luck):
    return MINUTE * luck.choice([0, 1, 1, 1, 2, 3, 5, 9, 10, 11, 20, 35])


@pytest.mark.parametrize("seed", range(4))
def test_chat_gets_exactly_what_the_model_says_and_a_webhook_gets_every_change(seed):
    luck, run, model, changes = Random(seed), Run(configuration()), Model(), []

    for _ in range(300):
        severity = luck.choice(["warning"] * 4 + ["critical"])
        run.post(FIRING, severity)
        model.fire(run.now, severity)
        changes.append((run.now, DeliveryKind.FIRED))
        run.wait(some_time(luck))
        model.wait(run.now)
        run.post(RESOLVED, severity)
        model.resolve(run.now)
        changes.append((run.now, DeliveryKind.RESOLVED))
        run.wait(some_time(luck))
        model.wait(run.now)

    assert run.messages["chat"] == model.messages
    assert run.messages["program"] == changes
    assert len(model.messages) < len(changes)


class RoughDay:
    """People and other alerts interfere while the condition flaps."""

    def __init__(self, luck):
        self.luck = luck
        steps = [{"after": "8m", "channels": ["second"]}]
        sections = {
            "inhibitions": [{"name": "node", **NODE_DOWN}],
            "escalations": [{"name": "on-call", "steps": steps, "remind_every": "25m"}],
        }
        self.configs = {on: configuration(is_chat_on=on, **sections) for on in (True, False)}
        self.run = Run(self.configs[True])
        self.silences, self.is_chat_on, self.is_inhibited = [], True, False
        self.ended_at = self.run.now

    @property
    def alert(self):
        return self.run.simulator.state.alerts.get(KEY)

    @property
    def is_muted(self):
        is_silenced = any(silence.expires_at > self.run.now for silence in self.silences)
        return is_silenced or self.is_inhibited or self.alert.acknowledged_at is not None

    def step(self):
        was_firing = self.alert is not None
        moves = [self.flip] * 8 + [self.respond, self.silence, self.inhibit, self.switch_chat]
        self.luck.choice(moves)()
        if was_firing and self.alert is None:
            self.ended_at = self.run.now
        self.run.wait(some_time(self.luck))

    def flip(self):
        is_resolve = self.alert is not None and self.luck.random() < 0.85
        self.run.post(RESOLVED if is_resolve else FIRING, self.luck.choice(["warning", "critical"]))

    def respond(self):
        self.run.act(self.luck.choice([Cause.ACKNOWLEDGED, Cause.UNACKNOWLEDGED, Cause.CLOSED]))

    def silence(self):
        spec = {"matchers": [{"field": "name", "value": "Down"}], "for": "7m"}
        request, now = SilenceRequestSchema().load(spec), self.run.now
        self.silences = [*self.silences[-3:], Silence(1, request.matchers, now, now + 7 * MINUTE)]
        self._configure()

    def inhibit(self):
        self.is_inhibited = not self.is_inhibited and self.luck.random() < 0.5
        self.run.post(FIRING if self.is_inhibited else RESOLVED, name="NodeDown")

    def switch_chat(self):
        self.is_chat_on = not self.is_chat_on or self.luck.random() < 0.5
        self._configure()
        self.run.act(Cause.ENABLED, "chat")

    def _configure(self):
        self.run.simulator.config = self.configs[self.is_chat_on].with_silences(self.silences)


@pytest.mark.parametrize("seed", range(8))
def test_no_one_takes_a_firing_alert_for_resolved_and_every_incident_closes(seed):
    day = RoughDay(Random(seed))
    run = day.run

    for _ in range(1000):
        day.step()
        if day.alert is None:
            assert not run.believes_it_fires("program")
            if run.now - day.ended_at >= SETTLED:
                assert not any(map(run.believes_it_fires, run.messages))
        elif not day.is_muted:
            assert run.believes_it_fires("program")
            assert run.believes_it_fires("chat") or not day.is_chat_on

    assert run.messages["second"] and len(run.messages["chat"]) < len(run.messages["program"])
