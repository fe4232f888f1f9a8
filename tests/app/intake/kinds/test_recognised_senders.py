"""Senders whose bodies nobody can choose are read rightly by a generic source too."""

import html
import json

import pytest

from tests.support.bodies import sample
from tests.support.visitor import Visitor

ALARM = json.loads(sample("cloudwatch/alarm.json"))


def through_eventbridge(state, minute):
    metric = {"name": "Depth", "namespace": "AWS/SQS", "dimensions": {"QueueName": "orders"}}
    return {
        "detail-type": "CloudWatch Alarm State Change",
        "account": "111122223333",
        "region": "eu-west-1",
        "time": f"2020-01-02T11:{minute}:00Z",
        "resources": ["arn:aws:cloudwatch:eu-west-1:111122223333:alarm:orders-depth"],
        "detail": {
            "alarmName": "orders-depth",
            "state": {"value": state, "reason": "Threshold Crossed"},
            "configuration": {"metrics": [{"metricStat": {"metric": metric}}]},
        },
    }


def in_envelope(message):
    return {**ALARM, "Message": json.dumps(message)}


@pytest.mark.parametrize(
    ("firing", "resolve", "name"),
    [
        (ALARM, sample("cloudwatch/ok.json"), "orders-depth"),
        (ALARM["Message"].encode(), sample("cloudwatch/ok.json"), "orders-depth"),
        (sample("sentry/plugin.json"), sample("sentry/issue-resolved.json"), "KeyError: 'vat'"),
        (
            sample("github-actions/failure.json"),
            sample("github-actions/failure.json").replace(b"failure", b"success"),
            "deploy",
        ),
    ],
    ids=["sns", "sns raw", "sentry", "github"],
)
def test_a_generic_source_fires_and_resolves(world, ops, hook, firing, resolve, name):
    fired, resolved = hook.send(firing), hook.send(resolve)

    assert (fired["name"], fired["severity"]) == (name, "critical")
    assert (resolved["alert_id"], world.queued()) == (fired["alert_id"], ["fired", "resolved"])


@pytest.mark.parametrize("fields", [{}, {"mapping": {"name": "body.Subject"}}])
def test_a_generic_source_shows_the_confirmation_link(world, fields):
    confirmation = json.loads(sample("cloudwatch/confirmation.json"))

    world.source(**fields).send(confirmation)

    page = Visitor(world).signed_in_as("operator").get("/sources/prod").text
    assert f'href="{html.escape(confirmation["SubscribeURL"])}"' in page
    assert "7c1e7c1e7c1e" not in str(world.get("/sources/prod", token=world.token_for("viewer")))


@pytest.mark.parametrize("fields", [{}, {"mapping": {"name": "body.Subject"}}])
def test_a_generic_source_keeps_no_unsubscribe_link(world, fields):
    event = world.source(**fields).send({**ALARM, "UnsubscribeURL": "https://a.test/"})

    assert "a.test" not in world.get(f"/events/{event['id']}/raw")["body"]


def test_a_name_or_a_mapping_wins(world, hook):
    mapped = world.source("mapped", mapping={"name": "body.Type"})

    assert hook.send({**ALARM, "name": "Mine"})["name"] == "Mine"
    assert hook.send({**ALARM, "Title": "Mine too"})["name"] == "Mine too"
    assert mapped.send(ALARM)["name"] == "Notification"


@pytest.mark.parametrize("kind", ["cloudwatch", "generic"])
@pytest.mark.parametrize("wrapped", [in_envelope, dict])
def test_an_alarm_may_come_through_eventbridge(world, ops, kind, wrapped):
    hook = world.source(kind=kind)

    fired = hook.send(wrapped(through_eventbridge("ALARM", 10)))
    hook.send(wrapped(through_eventbridge("OK", 12)))

    assert (fired["name"], fired["severity"]) == ("orders-depth", "critical")
    assert fired["labels"].items() >= {"QueueName": "orders", "region": "eu-west-1"}.items()
    assert "tocsin_mapping" not in fired["annotations"]
    assert world.queued() == ["fired", "resolved"]


def test_a_script_is_told_that_its_word_for_the_end_does_not_resolve(hook):
    ended = hook.send({"name": "DiskFull", "status": "OK"})

    assert ended["status"] == "firing"
    assert "Only 'resolved' resolves" in ended["annotations"]["tocsin_unread"]
    assert hook.send({"name": "Other", "status": "down"})["annotations"] == {}
