"""Each mistake is shown in the same words everywhere, from the moment that it is saved."""

import json
from functools import partial
from html import unescape

import pytest

from app.watch.monitors import workers
from tests.support.actions import shell
from tests.support.command_line import write
from tests.support.visitor import Visitor

URL = "https://127.0.0.1/hook"
TYPO = "event.severity == 'critcal'"
CHANNELS = [
    {"name": "all", "kind": "webhook", "url": URL},
    {"name": "pager", "kind": "webhook", "url": URL, "min_severity": "critical"},
    {"name": "off", "kind": "webhook", "url": URL, "enabled": False},
]


def step_to(channel, **more):
    return {"steps": [{"after": "5m", "channels": [channel]}], **more}


def rule(when):
    return {"when": when, "action": {"kind": "notify", "channels": ["pager"]}}


MISTAKES = [
    ("escalations", step_to("off"), "sends to off, which is turned off"),
    ("escalations", step_to("all"), "already gets those alerts at once"),
    ("escalations", step_to("pager", when="event.severity == 'critical'"), "at once"),
    ("escalations", step_to("pager", when=TYPO), "Did you mean critical?"),
    ("channels", {"kind": "webhook", "url": URL, "fallback": "off"}, "fallback off"),
    ("channels", {"kind": "webhook", "url": URL, "when": f"{TYPO} || true"}, "'critcal'"),
    ("inhibitions", {"while_firing": "true", "inhibit": "'warn' != event.severity"}, "'warn'"),
    ("rules", rule("!(event.severity in ['info', 'Warning'])"), "'Warning'"),
    (
        "windows",
        {"cron": "0 3 * * *", "for": "1h", "matchers": [{"field": "severity", "value": "crit"}]},
        "'crit'",
    ),
    ("channels", {"kind": "slack", "url_ref": "TOCSIN_SECRET_X"}, "needs TOCSIN_SECRET_X"),
    ("checks", {"kind": "ping", "targets": ["127.0.0.1"]}, "needs ping"),
]


@pytest.fixture
def channels(world):
    world.post("/config/apply", {"config": {"channels": CHANNELS}})


@pytest.mark.parametrize(("section", "spec", "words"), MISTAKES, ids=range(len(MISTAKES)))
def test_every_view_shows_the_same_mistake(world, channels, monkeypatch, section, spec, words):
    monkeypatch.setenv("PATH", "/nowhere")
    spec = {"name": "x", **spec}

    planned = world.post("/config/diff", {"config": {section: [spec]}})["warnings"]
    [sentence] = world.post(f"/{section}", spec)["warnings"]

    assert words in sentence
    status = world.get("/status")
    assert status["warnings"] == planned == [sentence]
    [finding] = [one for one in status["findings"] if one["name"] == "x"]
    assert finding in world.get("/status/checkup")["findings"]
    overview = unescape(Visitor(world).signed_in_as("viewer").text("/"))
    assert finding["detail"] in overview and f'href="/{section}/x"' in overview


def test_a_sound_set_up_has_no_warning(world, channels):
    assert world.post("/escalations", {"name": "x", **step_to("pager")})["warnings"] == []
    sound = rule("event.labels.severity == 'page' || event.severity == event.labels.least")
    assert world.post("/rules", {"name": "x", **sound})["warnings"] == []
    assert world.get("/status")["warnings"] == []


def test_turning_a_channel_off_warns_about_what_needs_it(world, channels):
    world.post("/escalations", {"name": "night", **step_to("pager")})

    *_, sentence = world.patch("/channels/pager", {"enabled": False})["warnings"]

    assert "escalation night" in sentence


def test_the_command_line_warns_when_saving_and_validating(world, channels, cli):
    assert "threshold -5" in cli("monitors edit jobs-waiting --threshold=-5")
    assert "threshold -5" in cli("status")
    assert "threshold -5" in cli("doctor", code=1)

    write("a.yaml", json.dumps({"rules": [{"name": "x", **rule(TYPO)}]}))
    assert "'critcal'" in cli("config validate --partial a.yaml")
    assert "'critcal'" in cli("config apply a.yaml")


def test_a_workers_report_decides_once_it_has_looked(world, channels):
    report = partial(world.runtime.run, partial(workers.beat, queues=["deliveries"]))
    report()
    chat = {"name": "chat", "kind": "slack", "url_ref": "TOCSIN_SECRET_CHAT"}
    assert "has looked for it yet" in world.post("/channels", chat)["warnings"][0]

    report()
    assert "deliveries worker on" in world.get("/channels/chat")["warnings"][0]

    # As when only the workers have the variable.
    world.sql("UPDATE workers SET lacks = '[]'")
    assert world.patch("/channels/chat", {"min_severity": "warning"})["warnings"] == []

    report()
    world.store_secret("CHAT", URL)
    assert world.get("/status")["warnings"] == []


def test_a_secret_that_a_job_may_not_use_counts_as_missing(world):
    name = world.store_secret("X", "a value", token=world.token_for("operator"))

    rule = world.job_rule(shell("true", secret_env={"A": name}))

    assert "An admin must store it again" in rule["warnings"][0]
