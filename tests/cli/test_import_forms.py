"""The configuration as it is kept on Kubernetes."""

import gzip
import json
from base64 import b64encode
from pathlib import Path

import pytest
import yaml

from tests.support.command_line import write

CONFIG = {
    "route": {
        "receiver": "pager",
        "group_by": ["job"],
        "group_wait": "5s",
        "repeat_interval": "1h",
        "routes": [],
    },
    "receivers": [{"name": "pager", "pagerduty_configs": [{"routing_key": "key"}]}],
    "inhibit_rules": [],
}
TEXT = yaml.dump(CONFIG)
ZIPPED = b64encode(gzip.compress(TEXT.encode(), mtime=0)).decode()
SECRET = {"kind": "Secret", "data": {"alertmanager.yaml": b64encode(TEXT.encode()).decode()}}
VALUES = {"alertmanager": {"config": CONFIG}}
FORMS = {
    "secret": SECRET,
    "generated secret": {"kind": "Secret", "data": {"alertmanager.yaml.gz": ZIPPED, "a.tmpl": ""}},
    "secret as written": {"kind": "Secret", "stringData": {"alertmanager.yaml": TEXT}},
    "config map": {"kind": "ConfigMap", "data": {"config.yml": TEXT}},
    "list": {"kind": "List", "items": [{"kind": "Service"}, SECRET]},
    "values": VALUES,
    "values as text": {"alertmanager": {"tplConfig": True, "stringConfig": TEXT}},
    "subchart": {"kube-prometheus-stack": VALUES},
    "flux": {"kind": "HelmRelease", "spec": {"values": VALUES}},
    "alertmanager's chart": {"config": {"enabled": True, **CONFIG}, "route": {"main": {}}},
}
RESOURCE = """
kind: AlertmanagerConfig
metadata: {name: team, namespace: shop}
spec:
  route:
    receiver: chat
    groupBy: [pod]
    repeatInterval: 2h
    routes:
      - receiver: hook
        matchers: [{name: severity, matchType: "=~", value: 'crit\\w+'}, {name: env, value: prod}]
        muteTimeIntervals: [first]
  receivers:
    - name: chat
      discordConfigs: [{apiURL: {name: keys, key: discord}}]
    - name: hook
      webhookConfigs:
        - urlSecret: {name: keys, key: url}
          httpConfig: {bearerTokenSecret: {name: other, key: token}}
  inhibitRules:
    - {sourceMatch: [{name: a, value: b}], targetMatch: [{name: c, value: d}], equal: [pod]}
  muteTimeIntervals:
    - {name: first, timeIntervals: [{daysOfMonth: [{start: 1, end: 2}]}]}
---
kind: Secret
metadata: {name: keys, namespace: shop}
stringData: {url: "https://example.com/in", discord: "https://example.com/chat"}
"""


def imported(offline, arguments):
    return yaml.safe_load(offline.run(f"config import-alertmanager {arguments}").stdout)


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_result(offline, form):
    write("plain.yml", TEXT)
    write("other.yaml", json.dumps(FORMS[form]))

    assert imported(offline, "other.yaml") == imported(offline, "plain.yml")


def test_values_are_put_on_top_of_the_charts_defaults(offline):
    config = {"route": {"receiver": "pager"}, "receivers": [{"name": "null"}, *CONFIG["receivers"]]}
    write("values.yaml", json.dumps({"alertmanager": {"config": config}}))

    result = imported(offline, "values.yaml")
    [channel], [rule] = result["channels"], result["rules"]
    assert (channel["group_by"], channel["remind_every"]) == (["labels.namespace"], "12h")
    assert rule["when"] == "event.labels.alertname != 'Watchdog'"
    assert len(result["inhibitions"]) == 4


def test_a_resource_comes_first_continues_and_keeps_to_its_namespace(offline):
    write("am.yml", TEXT)
    write("team.yaml", RESOURCE)

    result = imported(offline, "am.yml team.yaml --secrets-dir secrets")
    hook, chat, default = result["rules"]
    in_shop = "event.labels.namespace == 'shop'"
    assert hook["when"].startswith(in_shop) and chat["when"].startswith(in_shop)
    assert r"severity.matches('^(?:crit\\w+)$') && event.labels.env == 'prod'" in hook["when"]
    assert not any(rule.get("stop") for rule in result["rules"])
    assert default["when"] == "event.labels.namespace != 'shop'"
    assert result["inhibitions"][0]["inhibit"] == f"event.labels.c == 'd' && {in_shop}"
    assert result["windows"][0]["cron"] == "0 0 1-2 * *"
    webhook = result["channels"][0]
    assert (webhook["receiver"], webhook["group_wait"]) == ("shop/team/hook", "5s")
    assert Path("secrets", webhook["url_ref"]).read_text() == "https://example.com/in"
    assert (
        "team.yaml:18: Set TOCSIN_SECRET_SHOP_TEAM_HOOK_AUTHORIZATION to the"
        " content of the key token in the Secret other."
    ) in offline("config import-alertmanager team.yaml")


@pytest.mark.parametrize(
    "spec",
    [
        {"alertmanagerConfigMatcherStrategy": {"type": "None"}},
        {"alertmanagerConfiguration": {"name": "team"}},
        None,
    ],
)
def test_a_resource_can_apply_to_every_namespace(offline, spec):
    write("team.yaml", RESOURCE)
    write("values.yaml", json.dumps({"alertmanager": {"alertmanagerSpec": spec}}))

    result = imported(offline, f"team.yaml {'values.yaml' if spec else '--any-namespace'}")
    assert not any("namespace" in rule["when"] for rule in result["rules"])


def test_two_whole_configurations_are_refused(offline):
    write("a.yml", TEXT)
    write("b.yml", json.dumps(SECRET))

    assert "a.yml:1, b.yml:1" in offline("config import-alertmanager a.yml b.yml", code=1)
