import hmac
import html
import json
import re
import subprocess

import pytest
import yaml

from app.domain.sources.kinds.ready_made import READY_MADE_KINDS, sender_of
from app.domain.sources.mapping import MappingSchema
from tests.support.bodies import sample
from tests.support.visitor import Visitor


def body(name, *replacements):
    text = sample(f"{name}.json").decode()
    for old, new in zip(replacements[::2], replacements[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    return text.encode()


def snippet(world, name="prod"):
    page = Visitor(world).signed_in_as("operator").get(f"/sources/{name}").text
    return html.unescape(re.findall(r"<pre[^>]*>(.*?)</pre>", page, re.DOTALL)[-1])


# The firing, its resolve, and the alert's name, severity, host and labels.
STORIES = {
    "cloudwatch": (
        body("cloudwatch/alarm"),
        body("cloudwatch/ok"),
        ("orders-depth", "critical", ""),
        {"account": "111122223333", "region": "eu-west-1", "namespace": "AWS/SQS"},
    ),
    "cloudwatch raw": (
        json.loads(body("cloudwatch/alarm"))["Message"]
        .replace(
            '"MetricName"', '"Dimensions":[{"name":"QueueName","value":"orders"}],"MetricName"'
        )
        .encode(),
        body("cloudwatch/ok"),
        ("orders-depth", "critical", ""),
        {"QueueName": "orders", "metric": "Depth"},
    ),
    "sentry issue": (
        body("sentry/issue-alert"),
        body("sentry/issue-resolved"),
        ("KeyError: 'vat'", "critical", ""),
        {"team": "payments", "project": "shop"},
    ),
    "sentry plugin": (
        body("sentry/plugin"),
        body("sentry/issue-resolved"),
        ("KeyError: 'vat'", "critical", ""),
        {"team": "payments", "project": "shop"},
    ),
    "sentry metric": (
        body("sentry/metric-alert"),
        body("sentry/metric-alert", "warning", "resolved"),
        ("Many errors", "warning", ""),
        {"project": "shop"},
    ),
    "datadog": (
        body("datadog/triggered"),
        body("datadog/triggered", "Triggered", "Recovered", "error", "success"),
        ("[prod] Disk is full", "critical", "db-1"),
        {"team": "db", "host": "db-1", "priority": "P2"},
    ),
    "zabbix": (
        body("zabbix/problem"),
        body("zabbix/problem", '"value": "1"', '"value": "0"'),
        ("Disk is full", "critical", "db-1"),
        {"team": "db", "prod": "true"},
    ),
    "netdata": (
        body("netdata/critical"),
        body("netdata/critical", "CRITICAL", "CLEAR"),
        ("disk_space_usage", "critical", "db-1"),
        {"chart": "disk_space._", "class": "Utilization"},
    ),
    "gatus": (
        body("gatus/triggered"),
        body("gatus/triggered", "TRIGGERED", "RESOLVED"),
        ("shop", "critical", "shop.example.invalid"),
        {"group": "core"},
    ),
    "github-actions": (
        body("github-actions/failure"),
        body("github-actions/failure", "failure", "success", "Deploy 12", "Deploy 13"),
        ("deploy", "critical", ""),
        {"repository": "org/shop", "branch": "main"},
    ),
}


@pytest.mark.parametrize("story", STORIES)
def test_each_sender_fires_and_resolves(world, ops, story):
    firing, resolve, expected, labels = STORIES[story]
    hook = world.source(kind=story.split()[0])

    fired, resolved = hook.send(firing), hook.send(resolve)

    assert (fired["name"], fired["severity"], fired["host"]) == expected
    assert fired["labels"].items() >= labels.items()
    assert "tocsin_mapping" not in {**fired["annotations"], **resolved["annotations"]}
    assert (resolved["alert_id"], world.queued()) == (fired["alert_id"], ["fired", "resolved"])


def test_each_sender_is_valid_data_and_has_a_snippet(world):
    visitor = Visitor(world).signed_in_as("operator")
    for kind in READY_MADE_KINDS:
        for shape in sender_of(kind).shapes:
            MappingSchema().load(shape.mapping or {}).validate()
        hook = world.source(kind, kind)

        assert hook.path in visitor.get(f"/sources/{kind}").text
        assert sender_of(kind).advice in hook.raw({"other": 1})[1]["message"]


@pytest.mark.parametrize(
    ("name", "old", "new", "severity"),
    [
        ("cloudwatch/alarm", r"\"ALARM\"", r"\"INSUFFICIENT_DATA\"", "warning"),
        ("sentry/issue-alert", '"error"', '"info"', "info"),
        ("datadog/triggered", '"Triggered"', '"Warn"', "warning"),
        ("datadog/triggered", '"Triggered"', '"Re-No Data"', "warning"),
        ("datadog/triggered", "P2", "P5", "info"),
        ("zabbix/problem", '"4"', '"3"', "warning"),
        ("zabbix/problem", '"4"', '"1"', "info"),
        ("netdata/critical", "CRITICAL", "WARNING", "warning"),
        ("github-actions/failure", '"head_branch": "main"', '"head_branch": "fix"', "warning"),
    ],
)
def test_lesser_states_have_lesser_severities(world, name, old, new, severity):
    event = world.source(kind=name.split("/")[0]).send(body(name, old, new))

    assert (event["status"], event["severity"]) == ("firing", severity)


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("github-actions/failure", "failure", "cancelled"),
        ("github-actions/failure", "completed", "in_progress"),
        ("sentry/issue-resolved", '"action": "resolved"', '"action": "assigned"'),
        ("zabbix/problem", '"is_update": "0"', '"is_update": "1"'),
    ],
)
def test_news_that_is_no_alert_is_accepted_and_changes_nothing(world, name, old, new):
    assert world.source(kind=name.split("/")[0]).receipts(body(name, old, new)) == []


def test_a_source_replaces_single_fields_of_the_mapping(world):
    mapping = {"severity": "'info'", "labels": {"team": "item.AlarmName.split('-')[0]"}}

    event = world.source(kind="cloudwatch", mapping=mapping).send(body("cloudwatch/alarm"))

    assert (event["name"], event["severity"]) == ("orders-depth", "info")
    assert event["labels"].items() >= {"team": "orders", "metric": "Depth"}.items()


def test_github_may_send_a_signed_form(world):
    hook = world.source(kind="github-actions", require_signature=True)
    form = sample("github-actions/form-encoded.txt")
    digest = hmac.digest(hook.signing_secret.encode(), form, "sha256").hex()
    headers = {"Content-Type": "application/x-www-form-urlencoded"}

    assert hook.raw(form, {**headers, "X-Hub-Signature-256": "sha256=00"})[0] == 401
    assert hook.raw(form, {**headers, "X-Hub-Signature-256": f"sha256={digest}"})[0] == 200
    assert [alert["name"] for alert in world.items("/alerts?state=firing")] == ["deploy"]


def test_only_someone_who_may_configure_gets_the_confirmation_link(world, ops):
    hook, confirmation = world.source(kind="cloudwatch"), body("cloudwatch/confirmation")
    url, secret = json.loads(confirmation)["SubscribeURL"], "7c1e7c1e7c1e"
    assert hook.raw(confirmation, {"Content-Type": "text/plain; charset=UTF-8"})[0] == 200
    [event] = world.items("/events")

    shown = world.get("/sources/prod", token=world.token_for("operator"))
    assert shown["confirmations"] == [{"alert_id": event["alert_id"], "url": url}]
    page = Visitor(world).signed_in_as("operator", "p1").get("/sources/prod").text
    assert f'href="{html.escape(url)}"' in page

    assert secret not in str(world.get("/sources/prod", token=world.token_for("responder")))
    assert secret not in Visitor(world).signed_in_as("responder", "p2").get("/sources/prod").text
    assert secret not in world.get(f"/events/{event['id']}/raw")["body"] + world.dump()

    world.post(f"/alerts/{event['alert_id']}/close")
    assert "confirmations" not in world.get("/sources/prod")


def test_a_confirmation_link_is_https_and_an_unsubscribe_link_is_not_kept(world):
    hook = world.source(kind="cloudwatch")
    hook.send(body("cloudwatch/confirmation", "https://", "javascript://"))
    event = hook.send({**json.loads(body("cloudwatch/alarm")), "UnsubscribeURL": "https://a.test/"})

    assert "confirmations" not in world.get("/sources/prod")
    assert "a.test" not in world.get(f"/events/{event['id']}/raw")["body"]


def test_netdatas_snippet_sends_any_text_whole(world, tmp_path):
    hook, posted = world.source(kind="netdata"), tmp_path / "posted"
    variables = {
        **json.loads(body("netdata/critical")),
        "info": 'a "b" \\ & c\nd',
        "TO": str(posted),
    }
    script = f'docurl() {{ printf %s "$4" > "$TO"; echo 200; }}\n{snippet(world)}\ncustom_sender'

    subprocess.run(["/bin/bash", "-c", script], env=variables, check=True)

    event = hook.send(posted.read_bytes())
    assert event["annotations"] == {"description": variables["info"]}
    assert event["summary"] == "Disk / space usage: 98%"


@pytest.mark.parametrize(
    ("name", "fields_in"),
    [
        ("datadog/triggered", json.loads),
        (
            "gatus/triggered",
            lambda text: json.loads(yaml.safe_load(text)["alerting"]["custom"]["body"]),
        ),
        (
            "zabbix/problem",
            lambda text: [
                one["name"]
                for one in yaml.safe_load(text)["zabbix_export"]["media_types"][0]["parameters"][1:]
            ],
        ),
    ],
)
def test_a_snippet_sends_the_fields_that_are_tested(world, name, fields_in):
    world.source(kind=name.split("/")[0])

    assert set(fields_in(snippet(world))) == set(json.loads(body(name)))
