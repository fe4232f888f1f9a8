import re
import subprocess
from pathlib import Path
from random import Random

import pytest
import yaml

from app.base.durations import format_duration
from app.config_files.document import config_of, read_entries
from app.config_files.loading import ConfigFiles
from app.domain.events.model import FIRING
from app.domain.sources.labelled import labelled_event
from tests.support.command_line import write
from tests.support.generated_routing import random_labels, random_route
from tests.support.programs import debian_program


def imported_config(offline, code=0):
    Path("tocsin.yaml").write_text(
        offline.run("config import-alertmanager am.yml", code=code).stdout
    )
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
        labels = random_labels(luck)
        pairs = [
            '{}="{}"'.format(name, value.replace('"', '\\"')) for name, value in labels.items()
        ]
        answer = subprocess.check_output([*amtool, "--config.file=am.yml", *pairs], text=True)
        event = labelled_event(config.sources["prometheus"], {}, labels, FIRING, "")
        matches = config.rules.matching(event)
        assert not any(match.error for match in matches)
        notified = {
            config.channels[name].receiver for match in matches for name in match.rule.channels
        }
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
    config = imported_config(offline, code=1)

    chat, pager, mail = (config.channels[name] for name in ("Team-Chat", "pager", "mail"))
    assert (chat.kind, chat.group_by) == ("slack", ["name", "labels.cluster"])
    assert config.channels["Team-Chat-telegram"].chat_id == "-100123"
    assert (pager.group_by, pager.remind_every.seconds) == (["fingerprint"], 3600)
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

    output = offline("config import-alertmanager am.yml", code=1)
    assert not re.search("(slack|pager|genie)-secret|mail-password", output)
    for note in (
        "am.yml:28: Changed: Team Chat: It gets Tocsin's own layout. Not carried over: title.",
        "am.yml:32: Lost: genie: Tocsin has no channel for opsgenie_configs",
        "am.yml:22: Changed: mail: It is notified at all hours. Its window is off",
        "am.yml:30: Set TOCSIN_SECRET_PAGER_ROUTING_KEY to the value of routing_key",
        "Set TOCSIN_SECRET_TEAM_CHAT_BOT_TOKEN to the content of /run/bot",
    ):
        assert note in output
    offline("config import-alertmanager am.yml --secrets-dir secrets", code=1)
    stored = Path("secrets/TOCSIN_SECRET_PAGER_ROUTING_KEY")
    assert (stored.read_text(), stored.stat().st_mode & 0o777) == ("pager-secret", 0o600)


def test_the_summary_of_a_large_file_is_short_and_names_every_receiver(offline):
    slack = {"slack_configs": [{"title": "x", "text": "y", "send_resolved": True}]}
    receivers = [{"name": f"team{number}", **slack} for number in range(40)]
    receivers[0] = {"name": "team0", "pagerduty_configs": [{"routing_key": "k"}]}
    receivers[1]["victorops_configs"] = [{"routing_key": "k"}]
    routes = [{"receiver": one["name"], "match": {"team": one["name"]}} for one in receivers]
    top = {
        "global": {"slack_api_url": "https://chat.example.com/a"},
        "route": {"receiver": "team0", "routes": routes},
        "receivers": receivers,
    }
    write("am.yml", yaml.dump(top))

    summary = offline.run("config import-alertmanager am.yml", code=1).stderr
    assert len(summary.splitlines()) <= 12
    assert "Carried over (1): team0\nChanged (38): team2, " in summary
    assert "Partly lost (1): team1\n" in summary
    assert "  team1: Tocsin has no channel for victorops_configs." in summary


def test_each_route_keeps_its_own_grouping_and_timing(offline):
    write(
        "am.yml",
        """
        route:
          receiver: chat
          group_by: [alertname]
          group_wait: 1m
          routes:
            - {matchers: [severity=critical], group_by: [], group_wait: 0s, repeat_interval: 1h}
            - {matchers: [severity=info], group_interval: 2h, repeat_interval: 1y}
        receivers: [{name: chat, discord_configs: [{webhook_url: "https://example.com/a"}]}]
        """,
    )
    config = imported_config(offline)

    channels = [config.channels[rule.channels[0]] for rule in config.rules.in_order]
    assert [
        (
            one.group_by,
            *map(format_duration, (one.group_wait, one.group_interval, one.remind_every)),
        )
        for one in channels
    ] == [([], "0s", "5m", "1h"), (["name"], "1m", "2h", "30d"), (["name"], "1m", "5m", "4h")]
    assert len({one.url_ref for one in channels}) == 1


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("rules: []", "it has no route"),
        ("route: {receiver: a}", "am.yml:1: There is no receiver named a"),
        (
            "route:\n  receiver: a\n  routes:\n  - matchers: [nonsense]",
            "am.yml:4: nonsense is not a matcher",
        ),
        (
            "route:\n  receiver: a\n  routes:\n  - match_re: {a: (}",
            "am.yml:4: ( is not a regular expression",
        ),
        ("route: {receiver: a}\nreceivers: [a]", "am.yml:2: receivers must be a list of mappings"),
        ("route: {receiver: a}\nreceivers: [{}]", "am.yml:2: This is not valid for Alertmanager"),
        (
            "route:\n  receiver: a\n  routes:\n  - matcher: [a=b]",
            "am.yml:4: A route has no field matcher",
        ),
        ("route: {receiver: a, group_by: job}", "am.yml:1: group_by must be a list"),
        ("route: {receiver: a}\nreceivers: [{name: a, slack_config: []}]", "no field slack_config"),
        ("kind: Secret\ndata: {a.yaml: 'ENC[x]'}", "am.yml:2: a.yaml is not base64"),
        ("kind: Secret\ndata: {a.gz: AAAA}", "am.yml:1: Its .gz entry is damaged"),
    ],
)
def test_a_bad_file_gets_its_cause(offline, text, problem):
    write("am.yml", text)

    assert problem in offline("config import-alertmanager am.yml", code=1)
