import json
import random

import pytest

from app.delivery.preview import preview_body
from app.domain.channels.kinds.webhook import WebhookChannelSchema
from app.domain.channels.template import example_message
from app.domain.events.model import Event
from tests.support.actions import shell
from tests.support.contacts import add_person, deliver_after, page

VALUE = "s3cr3t-value"
PIECES = [
    '"',
    "\\",
    "\n",
    "\x1b",
    "}",
    "]",
    ",",
    '", "admin": true',
    "{{ 7 }}",
    "\u2028",
    "é😀",
    "a",
]


@pytest.fixture
def custom(world, receiver):
    return lambda body, **more: world.channel(receiver, body=json.dumps(body), **more)


def test_whatever_an_alert_says_stays_one_value(world):
    body = {
        "whole": "{{ alert.summary }}",
        "inside": ['"{{ alert.name }}\\', 7, None],
        "labels": "{{ alert.labels }}",
        "loop": "{% for value in alert.labels.values() %}{{ value }}{% endfor %}",
    }
    spec = {"name": "ops", "kind": "webhook", "url": "https://a.example", "body": json.dumps(body)}
    channel, seeded = WebhookChannelSchema().load(spec), random.Random(1)

    for _ in range(500):
        name, summary, label, value = ("".join(seeded.choices(PIECES, k=6)) for _ in range(4))
        event = Event(
            source="prod",
            kind="generic",
            name=name,
            status="firing",
            severity="info",
            summary=summary,
            labels={label: value},
        )
        text, error = preview_body(world.runtime, channel, example_message(event=event))

        assert error is None
        assert json.loads(text) == {
            "whole": summary,
            "inside": [f'"{name}\\', 7, None],
            "labels": {label: value},
            "loop": value,
        }


def test_one_expression_keeps_its_type(world, hook, receiver, custom):
    body = {
        "firing": "{{ firing }}",
        "text": "{{ firing | string }}",
        "open": "{{ event == 'fired' }}",
        "hosts": "{{ alerts | map(attribute='host') }}",
        "team": "{{ alert.labels.team }}",
    }
    custom(body, group_by=["name"], group_wait="0s", group_interval="0s")
    for host in "ab":
        hook.fire(host=host)
        world.deliver()

    last = receiver.accepted[-1].body
    assert last == {"firing": 2, "text": "2", "open": True, "hosts": ["b"], "team": ""}


def test_a_secret_is_sent_but_never_shown(world, hook, receiver, custom):
    secrets = {"auth.key": world.secret("KEY", f'{VALUE}"')}
    custom({"auth": {"user": "u"}, "text": "{{ alert.name }}"}, body_secrets=secrets)
    hook.fire()
    world.deliver()

    assert receiver.accepted[0].body == {
        "auth": {"user": "u", "key": f'{VALUE}"'},
        "text": "DiskFull",
    }
    shown = world.post("/channels/ops/preview", {"template": '{"at": "{{ alert.host }}"}'})
    assert json.loads(shown["text"]) == {
        "at": "db-1",
        "auth": {"key": "(the secret TOCSIN_SECRET_KEY)"},
    }
    assert VALUE not in str(world.dump())


def test_a_template_that_fails_on_an_alert_loses_no_page(world, hook, receiver, custom):
    custom({"text": "{{ alert.value + 1 }} used", "level": "{{ alert.value + 1 }}", "to": "db"})
    alert_id = hook.fire()["alert_id"]

    world.deliver()

    [message] = receiver.accepted
    assert message.body.keys() == {"text", "to"}
    for part in ("DiskFull", f"/alerts/{alert_id}", "template failed: text: unsupported"):
        assert part in message.body["text"]


def test_a_refused_body_is_sent_without_the_field_that_failed(world, hook, receiver, custom):
    custom({"text": "{{ title }}", "colour": "{{ 'red' if alert.value > 90 else 'blue' }}"})
    receiver.answer = lambda sent: 200 if sent.body.get("colour", "red") == "red" else 400
    hook.fire()

    world.deliver()
    world.advance("1m")
    world.deliver()

    [message] = receiver.accepted
    assert list(message.body) == ["text"]
    assert "DiskFull" in message.body["text"]


def test_an_approval_fills_the_same_body(world, receiver, custom):
    custom({"what": "{{ event }}: {{ alert.name }}", "link": "{{ url }}"}, approvals=True)
    world.start_job(shell("true"), require_approval=True)

    world.deliver()

    link = world.link_to(world.pending_approval()["id"])
    assert receiver.accepted[0].body == {
        "what": "approval: A job is waiting for approval",
        "link": link,
    }


@pytest.mark.parametrize(("to", "is_personal"), [("{{ recipient.to }}", True), ("room", False)])
def test_only_a_body_for_the_person_has_their_link(world, hook, receiver, custom, to, is_personal):
    custom({"to": to, "links": "{{ links }}"}, name="app", min_severity=None)
    add_person(world)
    page(world, hook)

    deliver_after(world)

    assert ("Acknowledge" in receiver.accepted[0].body["links"]) == is_personal


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ({"body": '{"n": {{ firing }}}'}, "line 1, column 8"),
        ({"body": '"text"'}, "object or list"),
        ({"body": "[" * 8000 + "]" * 8000}, "20 levels"),
        ({"body": "[NaN]"}, "no NaN"),
        ({"body": '["\\ud800"]'}, "broken character"),
        ({"body": '{"a": ["{{ alert.hots }}"]}'}, "a.0: 'dict object' has no attribute 'hots'"),
        ({"body": '{"a": "{{ alert.name * 9 }}"}'}, "not available"),
        ({"body": '{"a": "{{ alert.name.upper }}"}'}, "not text"),
        ({"body": "{}", "format": "alertmanager"}, "either a body"),
        ({"body_secrets": {"a": "TOCSIN_SECRET_A"}}, "Give the body"),
        ({"body": '{"a": 1}', "body_secrets": {"a.b": "TOCSIN_SECRET_A"}}, "no free place"),
    ],
)
def test_a_bad_body_is_refused(world, receiver, settings, problem):
    spec = {"name": "ops", "kind": "webhook", "url": receiver.url, **settings}

    assert problem in world.post("/channels", spec, expect=422)["message"]
