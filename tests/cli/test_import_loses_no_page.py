"""An imported file is applied, and then judged by what its receivers get."""

from pathlib import Path

import pytest

from tests.support.command_line import write
from tests.support.importing import Moved

INPUTS = Path(__file__).parents[1] / "inputs" / "importer"


@pytest.fixture
def moved(cli, world, receiver):
    return Moved(cli, world, receiver)


def sample(name):
    return (INPUTS / f"{name}.yml").read_text()


def test_a_dead_mans_switch_is_pinged_until_the_watchdog_stops(moved, receiver):
    assert "WatchdogMissing" in moved.load(sample("watchdog"))
    for _ in range(4):
        moved.fire({"alertname": "Watchdog", "severity": "none"}, lasts="4m")
        moved.wait("61s")
    pings = len(receiver.accepted)
    assert pings >= 4
    assert {one.path for one in receiver.accepted} == {"/deadmans-switch"}

    for _ in range(3):
        moved.wait("5m")
    receiver.accepted.clear()
    moved.wait("5m")
    assert receiver.accepted == []


def test_a_slack_bot_posts_in_its_channel_and_a_refusal_is_a_failure(moved, world, receiver):
    receiver.answer = lambda _: (200, {}, b'{"ok": false, "error": "not_in_channel"}')
    moved.load(sample("slack-bot"))
    moved.fire({"alertname": "A"})
    moved.wait("2s")

    [post] = receiver.attempts
    assert (post.path, post.body["channel"]) == ("/api/chat.postMessage", "#alerts")
    assert post.headers["Authorization"] == "Bearer xoxb-example"
    assert [one["status"] for one in world.items("/deliveries")] == ["failing"]


def test_receivers_with_the_same_placeholder_each_get_a_secret(moved, world):
    moved.load(sample("same-placeholder"))

    assert {one["name"]: one["routing_key_ref"] for one in world.items("/channels")} == {
        "production": "TOCSIN_SECRET_PRODUCTION_ROUTING_KEY",
        "staging": "TOCSIN_SECRET_STAGING_ROUTING_KEY",
    }


def test_a_route_that_would_tell_no_one_fails_the_import(offline):
    result = offline.run("config import-alertmanager", INPUTS / "unsupported-receiver.yml", code=1)

    assert 'unsupported-receiver.yml:4: {severity="critical"} went to oncall' in result.stderr
    assert "to-chat" in result.stdout


def test_a_lost_pager_fails_the_import_though_the_chat_is_still_told(offline):
    both = "opsgenie_configs: [{api_key: k}], slack_configs: [{api_url: 'https://x/in'}]"
    write("am.yml", one_receiver(both))

    summary = offline.run("config import-alertmanager am.yml", code=1).stderr
    assert "went to a, and would now reach only 1 of its 2 integrations." in summary


def test_a_label_that_both_alerts_lack_is_equal(moved):
    moved.load(sample("no-equal-label"))
    moved.fire({"alertname": "A", "severity": "critical"})

    assert moved.fire({"alertname": "A", "severity": "warning"}) == ["inhibited"]
    assert moved.fire({"alertname": "A", "severity": "warning", "namespace": "a"}) == ["notified"]


def one_receiver(integration, defaults="{}"):
    return f"global: {defaults}\nroute: {{receiver: a}}\nreceivers: [{{name: a, {integration}}}]"


@pytest.mark.parametrize(
    ("http_config", "header", "value"),
    [
        ("{basic_auth: {username: u, password: p}}", "Authorization", "Basic dTpw"),
        ("{bearer_token: t0ken}", "Authorization", "Bearer t0ken"),
        ("{authorization: {type: Key, credentials: t0ken}}", "Authorization", "Key t0ken"),
        ("{http_headers: {X-Key: {secrets: [t0ken]}}}", "X-Key", "t0ken"),
        ("null", "Authorization", "Bearer global-t0ken"),
        ("{}", "Authorization", None),
    ],
)
def test_a_webhook_keeps_its_body_and_its_login(moved, receiver, http_config, header, value):
    webhook = f"webhook_configs: [{{url: 'https://x/in', http_config: {http_config}}}]"
    summary = moved.load(one_receiver(webhook, "{http_config: {bearer_token: global-t0ken}}"))
    moved.fire({"alertname": "A"})
    moved.wait("31s")

    [post] = receiver.accepted
    assert (post.body["version"], post.body["receiver"], post.headers[header]) == ("4", "a", value)
    assert "t0ken" not in summary + Path("tocsin.yaml").read_text()


def test_a_login_in_a_webhooks_url_is_sent(moved, receiver):
    url = receiver.url.replace("//", "//u:%70@")
    moved.load(one_receiver(f"webhook_configs: [{{url: '{url}/in', send_resolved: false}}]"))
    moved.fire({"alertname": "A"}, lasts="1m")
    for _ in range(4):
        moved.wait("5m" if receiver.accepted else "31s")

    assert [one.headers["Authorization"] for one in receiver.accepted] == ["Basic dTpw"]


def test_slack_receivers_that_share_a_webhook_keep_their_channels(moved, receiver):
    slack = "slack_configs: [{channel: '#db'}, {channel: '@p1'}]"
    moved.load(one_receiver(slack, "{slack_api_url: 'https://x/services/a'}"))
    moved.fire({"alertname": "A"})
    moved.wait("31s")

    assert sorted(one.body["channel"] for one in receiver.accepted) == ["#db", "@p1"]


@pytest.mark.parametrize(
    ("options", "firing", "resolved"),
    [
        ("", {"priority": 2, "retry": 60, "expire": 3600}, {"priority": 0}),
        ("retry: 30s, expire: 2h", {"priority": 2, "retry": 30, "expire": 7200}, {"priority": 0}),
        ("priority: '1', device: 'a,b'", {"priority": 1, "device": "a,b"}, {"priority": 1}),
        ("priority: '{{ .Status }}', sound: siren", {"priority": 2, "sound": "siren"}, {}),
    ],
)
def test_pushover_rings_as_it_did(moved, world, receiver, options, firing, resolved):
    summary = moved.load(one_receiver(f"pushover_configs: [{{user_key: u, token: t, {options}}}]"))
    moved.fire({"alertname": "DiskFull"}, lasts="1m")
    for _ in range(4):
        moved.wait("5m" if receiver.accepted else "31s")

    first, last = receiver.accepted
    assert first.path == "/1/messages.json" and "DiskFull" in first.body["title"]
    assert first.body.items() >= {"user": "u", "token": "t", **firing}.items()
    assert last.body.items() >= resolved.items()
    assert summary.startswith("Changed (1): a\n")
    # It is no dead man's switch, so the watchdog must not ring it.
    assert world.get("/sources/prometheus")["watchdog"] == "Watchdog"


@pytest.mark.parametrize(
    ("integration", "reason"),
    [
        ("webhook_configs: [{url: 'https://x', http_config: {oauth2: {client_id: a}}}]", "OAuth"),
        ("webhook_configs: [{url: 'https://x', http_config: {tls_config: {cert: a}}}]", "client"),
        ("webhook_configs: [{url: 'https://x', payload: {a: b}}]", "payload"),
        ("webhook_configs: [{url: 'https://x/{{ .GroupLabels.team }}'}]", "url is a template"),
        ("pagerduty_configs: [{routing_key: '{{ .CommonLabels.key }}'}]", "key is a template"),
        ("email_configs: [{to: '{{ .CommonLabels.owner }}'}]", "to is a template"),
        ("slack_configs: [{api_url: 'https://x/chat.postMessage'}]", "no bot token"),
        ("slack_configs: [{app_token: t, channel: '{{ .Receiver }}'}]", "channel is a template"),
    ],
)
def test_an_integration_that_could_not_work_fails_the_import(offline, integration, reason):
    write("am.yml", one_receiver(integration))

    summary = offline.run("config import-alertmanager am.yml", code=1).stderr
    assert summary.startswith("Lost (1): a\n") and reason in summary


@pytest.mark.parametrize("placeholder", ["<secret>", "${KEY}", "{{ op://vault/key }}"])
def test_a_placeholder_is_not_written_as_a_secret(offline, placeholder):
    write("am.yml", one_receiver(f"pagerduty_configs: [{{routing_key: '{placeholder}'}}]"))

    output = offline("config import-alertmanager am.yml --secrets-dir secrets")
    assert "Secrets to set: TOCSIN_SECRET_A_ROUTING_KEY." in output
    assert not Path("secrets").exists()


@pytest.mark.parametrize(
    ("matcher", "kind", "watchdog"),
    [
        ("alertname=~Watchdog|DeadMansSwitch", "discord", None),
        ("severity=none", "webhook", None),
        ("alertname=Other", "webhook", "Watchdog"),
        ("team=db", "discord", "Watchdog"),
    ],
)
def test_the_watchdog_is_passed_on_if_a_switch_may_wait_for_it(
    moved, world, matcher, kind, watchdog
):
    url = "url" if kind == "webhook" else "webhook_url"
    moved.load(f"""
        route: {{receiver: a, routes: [{{receiver: b, matchers: ['{matcher}']}}]}}
        receivers: [{{name: a}}, {{name: b, {kind}_configs: [{{{url}: 'https://x/in'}}]}}]
        """)

    assert world.get("/sources/prometheus")["watchdog"] == watchdog


def test_an_imported_inhibition_leaves_other_kinds_of_alert_alone(moved, hook):
    rule = "{source_matchers: [alertname=Down], target_matchers: [severity!=page], equal: [site]}"
    moved.load(f"route: {{receiver: a}}\nreceivers: [{{name: a}}]\ninhibit_rules: [{rule}]")
    moved.fire({"alertname": "Down"})

    assert moved.fire({"alertname": "Other"}) == ["inhibited"]
    assert hook.fire()["outcome"] == "recorded"


def paging_for(matcher, http_config):
    return f"""
        route: {{receiver: a, routes: [{{receiver: b, matchers: ['{matcher}']}}]}}
        receivers:
          - name: a
          - {{name: b, webhook_configs: [{{url: 'https://x/in', http_config: {http_config}}}]}}
        """


def test_a_plain_header_is_not_redacted_from_the_labels_that_route(moved, receiver):
    headers = "{X-Env: {values: [production]}, X-Api-Key: {values: [k3y-k3y]}}"
    moved.load(paging_for("env=production", f"{{http_headers: {headers}}}"))
    moved.fire({"alertname": "A", "env": "production"})
    moved.wait("31s")

    [post] = receiver.accepted
    assert (post.headers["X-Env"], post.headers["X-Api-Key"]) == ("production", "k3y-k3y")
    assert post.body["commonLabels"]["env"] == "production"
    assert "k3y-k3y" not in Path("tocsin.yaml").read_text()


@pytest.mark.parametrize(
    ("matcher", "code"),
    [
        ("namespace=monitoring", 1),
        ("namespace=monitoring-eu", 1),
        ("namespace=~shop|monitoring", 1),
        ("namespace=~.+", 0),
        ("namespace=shop", 0),
        ("severity=~[a-z]+", 0),
    ],
)
def test_a_password_that_a_route_matches_fails_the_import(offline, matcher, code):
    write("am.yml", paging_for(matcher, "{basic_auth: {username: u, password: monitoring}}"))

    summary = offline.run("config import-alertmanager am.yml", code=code).stderr
    assert ("TOCSIN_SECRET_B_AUTHORIZATION is redacted" in summary) == bool(code)
    assert "monitoring" not in summary


def test_a_senders_own_peer_ip_label_routes_groups_and_inhibits(moved, receiver):
    moved.load("""
        route:
          receiver: a
          routes: [{receiver: b, matchers: ['peer_ip=~192.0.2.*'], group_by: [peer_ip]}]
        receivers: [{name: a}, {name: b, webhook_configs: [{url: 'https://x/in'}]}]
        inhibit_rules:
          - {source_matchers: [alertname=Down], target_matchers: [alertname=Slow], equal: [peer_ip]}
        """)
    moved.fire({"alertname": "Down", "peer_ip": "192.0.2.1"})
    moved.fire({"alertname": "Slow", "peer_ip": "192.0.2.2"})
    moved.wait("31s")

    groups = sorted(one.body["groupLabels"]["peer_ip"] for one in receiver.accepted)
    assert groups == ["192.0.2.1", "192.0.2.2"]
