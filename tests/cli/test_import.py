import re
import subprocess
from pathlib import Path
from random import Random

import pytest
import yaml

from app.config_files.document import config_of, read_entries
from app.config_files.loading import ConfigFiles
from app.domain.events.model import FIRING
from app.domain.sources.labelled import labelled_event
from tests.support.command_line import write
from tests.support.programs import debian_program

VALUES = {
    "team": ["db", "web", "o'hara", 'say "hi"'],
    "env": ["prod", "no", "é"],
    "severity": ["critical", "none", "Page"],
    "in": ["a.b", "aXb"],
}
PATTERNS = ["db|web", ".*", ".+", "", "p.*", r"a\.b", "(?i)page", "[^d]+"]


def random_route(luck, depth=0):
    route = {"receiver": f"r{luck.randrange(8)}"} if luck.random() < 0.8 or not depth else {}
    for label in luck.sample(list(VALUES), luck.choice([0, 1, 1, 1, 2]) if depth else 0):
        is_pattern = luck.random() < 0.4
        value = luck.choice(PATTERNS if is_pattern else [*VALUES[label], ""])
        if value and luck.random() < 0.3:
            route.setdefault("match_re" if is_pattern else "match", {})[label] = value
        else:
            op = luck.choice(["=~", "!~"] if is_pattern else ["=", "=", "!="])
            quoted = value.replace("\\", "\\\\").replace('"', '\\"')
            route.setdefault("matchers", []).append(f'{label} {op} "{quoted}"')
    if depth and luck.random() < 0.3:
        route["continue"] = True
    count = luck.randint(2, 4) if not depth else luck.randint(0, 4 - depth) * (depth < 3)
    return {**route, "routes": [random_route(luck, depth + 1) for _ in range(count)]}


def imported_config(offline):
    Path("tocsin.yaml").write_text(offline.run("config import-alertmanager am.yml").stdout)
    return config_of(read_entries(ConfigFiles([Path("tocsin.yaml")]).sections))


@pytest.mark.parametrize("seed", range(12))
def test_receivers_agree_with_amtool(offline, seed):
    luck = Random(seed)
    webhook = {"webhook_configs": [{"url": "http://127.0.0.1:9/"}]}
    # The last one swallows what it gets.
    receivers = [{"name": f"r{number}", **(webhook if number < 7 else {})} for number in range(8)]
    Path("am.yml").write_text(yaml.dump({"route": random_route(luck), "receivers": receivers}))
    config = imported_config(offline)

    amtool = [debian_program("prometheus-alertmanager", "amtool"), "config", "routes", "test"]
    for _ in range(20):
        labels = {
            name: luck.choice(values) for name, values in VALUES.items() if luck.random() < 0.75
        }
        labels["alertname"] = "A"
        pairs = [
            '{}="{}"'.format(name, value.replace('"', '\\"')) for name, value in labels.items()
        ]
        answer = subprocess.check_output([*amtool, "--config.file=am.yml", *pairs], text=True)
        event = labelled_event(config.sources["prometheus"], {}, labels, FIRING, "")
        matches = config.rules.matching(event)
        assert not any(match.error for match in matches)
        notified = {name for match in matches for name in match.rule.channels}
        assert notified == set(answer.strip().split(",")) - {"r7"}, labels


REALISTIC = """
global:
  smtp_smarthost: smtp.example.com:587
  smtp_from: am@example.com
  smtp_auth_username: am
  smtp_auth_password: mail-password
  slack_api_url: https://chat.example.com/services/slack-secret
templates: [/etc/alertmanager/*.tmpl]
route:
  receiver: Team Chat
  group_by: [alertname, cluster]
  routes:
    - {receiver: "null", matchers: ['{alertname="InfoInhibitor"}']}
    - receiver: pager
      matchers: [severity = critical]
      group_by: ['...']
      repeat_interval: 1h
    - receiver: mail
      match: {team: office}
      active_time_intervals: [working]
    - receiver: mail
      matchers: [team=batch]
      mute_time_intervals: [month-end]
      continue: yes
    - {receiver: genie, matchers: [env=prod]}
receivers:
  - name: "null"
  - name: Team Chat
    slack_configs: [{title: '{{ template "x" . }}', send_resolved: true}]
    telegram_configs: [{bot_token_file: /run/bot, chat_id: -100123}]
  - {name: pager, pagerduty_configs: [{routing_key: pager-secret}]}
  - {name: mail, email_configs: [{to: "a@example.com, B <b@example.com>"}]}
  - {name: genie, opsgenie_configs: [{api_key: genie-secret}]}
inhibit_rules:
  - source_matchers: [severity="critical"]
    target_matchers: [severity!="critical"]
    equal: [alertname, cluster]
time_intervals:
  - name: working
    time_intervals:
      - times: [{start_time: 09:00, end_time: 17:30}]
        weekdays: ['monday:friday']
        location: Europe/Paris
  - {name: month-end, time_intervals: [{days_of_month: [-1], months: ['january:march']}]}
"""


def test_receivers_inhibitions_and_intervals_are_carried_over(offline):
    write("am.yml", REALISTIC)
    config = imported_config(offline)

    chat, pager, mail = (config.channels[name] for name in ("Team-Chat", "pager", "mail"))
    assert (chat.kind, chat.group_by) == ("slack", ["name", "labels.cluster"])
    assert config.channels["Team-Chat-telegram"].chat_id == "-100123"
    assert (pager.group_by, pager.remind_every.seconds) == (None, 3600)
    assert (mail.host, mail.to) == ("smtp.example.com", ["a@example.com", "B <b@example.com>"])
    [inhibition] = config.inhibitions.in_order
    bare = labelled_event(config.sources["prometheus"], {}, {"alertname": "A"}, FIRING, "")
    assert (inhibition.target.evaluate(bare), inhibition.equal) == (
        True,
        ["name", "labels.cluster"],
    )
    windows = config.items_of("window").values()
    assert [(one.cron, one.until, one.enabled) for one in windows] == [
        ("0 0 * * 0,6", "00:00", True),
        ("0 0 * * 1,2,3,4,5", "09:00", True),
        ("30 17 * * 1,2,3,4,5", "00:00", True),
        ("0 0 L 1,2,3 *", "00:00", False),
    ]
    assert "labels.severity != critical" in map(str, next(iter(windows)).matchers)


def test_secrets_become_references_and_the_rest_is_listed(offline):
    write("am.yml", REALISTIC)

    output = offline("config import-alertmanager am.yml")
    assert not re.search("(slack|pager|genie)-secret|mail-password", output)
    for note in (
        "am.yml:7: Not carried over: templates.",
        "am.yml:28: Not carried over: title.",
        "am.yml:32: Not carried over: Tocsin has no channel for opsgenie_configs",
        "am.yml:22: Its window is turned off",
        "am.yml:30: Set TOCSIN_SECRET_PAGER_ROUTING_KEY to this value",
        "Set TOCSIN_SECRET_TEAM_CHAT_BOT_TOKEN to the content of /run/bot",
    ):
        assert note in output
    offline("config import-alertmanager am.yml --secrets-dir secrets")
    stored = Path("secrets/TOCSIN_SECRET_PAGER_ROUTING_KEY")
    assert (stored.read_text(), stored.stat().st_mode & 0o777) == ("pager-secret\n", 0o600)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("rules: []", "it has no route"),
        ("route: {receiver: a}", "am.yml:1: There is no receiver named a"),
        ("route:\n  routes:\n  - matchers: [nonsense]", "am.yml:3: nonsense is not a matcher"),
        ("route:\n  routes:\n  - match_re: {a: (}", "am.yml:3: ( is not a regular expression"),
        ("route: {receiver: a}\nreceivers: [a]", "am.yml:2: This is not valid for Alertmanager"),
    ],
)
def test_a_bad_file_gets_its_cause(offline, text, problem):
    write("am.yml", text)

    assert problem in offline("config import-alertmanager am.yml", code=1)
