"""Alertmanager's API, with a clock that stands still."""

from base64 import b64encode
from datetime import datetime

import pytest
import yaml

from tests.support.alertmanager_api import AlertmanagerApi
from tests.support.visitor import Visitor

DISK = {"alertname": "DiskFull", "severity": "page", "instance": "db-1:9100", "team": "db"}


@pytest.fixture
def api(world):
    return AlertmanagerApi(world)


def audited(world):
    return [(one["actor"], one["action"]) for one in world.items("/audit")]


def time_in(text):
    return datetime.fromisoformat(text)


def test_a_posted_alert_is_listed_as_it_was_sent(world, api, ops):
    labels = {"alertname": "DemoAlert", "server": "ni3", "severity": "critical"}
    start, end = world.at("-1m"), world.at("1h")
    sent = {"annotations": {"summary": "Full"}, "generatorURL": "http://prometheus.example/graph"}
    api.fire(labels, startsAt=start.isoformat(), endsAt=end.isoformat(), **sent)

    [alert] = api.get("/alerts")
    times = [time_in(alert.pop(name)) for name in ("startsAt", "endsAt", "updatedAt")]
    assert times == [start, end, world.now]
    assert alert == {
        **sent,
        "labels": labels,
        "fingerprint": "8a07086b74f3ba78",
        "receivers": [{"name": "ops"}],
        "status": {"state": "active", "silencedBy": [], "inhibitedBy": [], "mutedBy": []},
    }
    assert world.queued() == ["fired"]
    world.advance("1h")
    assert api.get("/alerts") == []


@pytest.mark.parametrize(
    ("sent", "shown"),
    [
        (
            "http://[::1]:9090/graph?g0.expr=up+%3D+0#a",
            "http://[::1]:9090/graph?g0.expr=up+%3D+0#a",
        ),
        (
            "https://a.example/?q=up[5m] > 9%#é#",
            "https://a.example/?q=up%5B5m%5D%20%3E%209%25#%C3%A9%23",
        ),
        ("see the wiki", None),
        ("javascript:alert(1)", None),
    ],
)
def test_a_listed_generator_url_is_always_a_valid_link(api, sent, shown):
    api.fire(DISK, generatorURL=sent)
    assert api.get("/alerts")[0].get("generatorURL") == shown


def test_a_repeat_after_the_dedup_window_updates_the_annotations(world, api):
    for summary in ("91% full", "97% full"):
        api.fire(DISK, annotations={"summary": summary}, endsAt=world.at("1h").isoformat())
        assert [one["annotations"] for one in api.get("/alerts")] == [{"summary": summary}]
        world.advance("6m")


def test_the_first_post_creates_the_source_and_only_that_is_audited(world, api):
    for _ in range(3):
        api.fire(DISK, endsAt=world.at("1h").isoformat())
        world.advance("6m")
    assert [alert["source"] for alert in world.items("/alerts")] == ["prometheus"]
    assert audited(world)[1:] == [("admin", "alert.source.create")]


def test_a_source_of_another_kind_keeps_its_name(world, api):
    world.source("prometheus", "alertmanager")
    api.fire(DISK)
    assert [alert["source"] for alert in world.items("/alerts")] == ["alertmanager-api"]


def test_a_source_token_posts_to_its_source_and_does_nothing_else(world):
    sender = AlertmanagerApi(world, world.source("eu", "prometheus").path.removeprefix("/hook/"))
    world.restart()
    sender.fire(DISK)
    assert [alert["source"] for alert in world.items("/alerts")] == ["eu"]
    sender.get("/alerts", expect=401)


@pytest.mark.parametrize(
    ("role", "silencing", "posting"),
    [("viewer", 403, 403), ("responder", 200, 403), ("operator", 200, 200)],
)
def test_roles(world, api, role, silencing, posting):
    existing = api.silence(world.now, world.at("1h"), ("team", "=", "web"))
    caller = AlertmanagerApi(world, world.token_for(role))
    caller.get("/alerts")
    caller.silence(world.now, world.at("1h"), ("team", "=", "db"), expect=silencing)
    caller.call("DELETE", f"/silence/{existing}", expect=silencing)
    caller.fire(DISK, expect=posting)
    assert world.count("/alerts") == (posting == 200)


def test_every_route_needs_a_token(world):
    stranger = AlertmanagerApi(world, "unknown")
    rules = [rule for rule in world.app.url_map.iter_rules() if rule.rule.startswith("/api/v2")]
    assert len(rules) == 9
    for rule in rules:
        [method] = rule.methods - {"HEAD", "OPTIONS"}
        assert "token" in stranger.call(method, rule.rule.removeprefix("/api/v2"), expect=401)
        assert world.send(method, rule.rule, b"", {})[0] == 401


def test_basic_takes_the_token_as_its_password_on_this_api_alone(world):
    headers = {"Authorization": "Basic " + b64encode(f"karma:{world.token}".encode()).decode()}
    assert world.send("GET", "/api/v2/alerts", b"", headers) == (200, [])
    assert world.send("GET", "/api/v1/alerts", b"", headers)[0] == 401


def test_valid_alerts_are_kept_beside_invalid_ones(world, api):
    backwards = {"startsAt": world.now.isoformat(), "endsAt": world.at("-1h").isoformat()}
    posted = [{"labels": {"a": ""}}, {"labels": DISK}, {"labels": {"b": "c"}, **backwards}]
    problem = api.call("POST", "/alerts", posted, expect=400)
    assert problem.endswith("Alert 1 has no labels. Alert 3 ends before it starts.")
    assert api.names() == ["DiskFull"]


@pytest.mark.parametrize(
    "query",
    [
        {"filter": "team"},
        {"filter": 'a=~"("'},
        {"filter": "a=\0"},
        {"receiver": "("},
        {"active": "?"},
    ],
)
def test_a_bad_query_names_its_parameter(api, query):
    assert api.get("/alerts", expect=400, **query).startswith(*query)


def test_a_senders_own_peer_ip_label_is_shown_and_matched(world, api):
    labels = {"alertname": "BgpDown", "peer_ip": "192.0.2.1"}
    api.fire(labels)
    assert [one["labels"] for one in api.get("/alerts", filter="peer_ip=192.0.2.1")] == [labels]
    assert world.items("/alerts")[0]["labels"]["peer_ip"] == "127.0.0.1"


def test_the_labels_shown_for_any_alert_can_silence_it(world, api, hook):
    hook.fire(host="db-1", severity="critical", summary="Full", labels={"team": "db"})
    hook.fire("Other", host="db-1", severity="critical")
    [alert] = api.get("/alerts", filter=["severity=critical", "host=db-1", "team=db"])
    own = {"alertname": "DiskFull", "source": "prod", "host": "db-1", "severity": "critical"}
    assert alert["labels"] == {**own, "team": "db"}
    assert alert["annotations"] == {"summary": "Full"}

    api.silence(world.now, world.at("1h"), *[(name, "=", text) for name, text in own.items()])
    assert api.names(silenced="false") == ["Other"]
    api.silence(world.now, world.at("1h"), ("host", "=", "db-2"))
    assert hook.fire(host="db-2")["outcome"] == "silenced"


def test_receivers_and_groups_follow_channels_and_rules(world, api, receiver):
    world.channel(receiver, "db", when="event.labels.team == 'db'", group_by=["labels.team"])
    world.channel(receiver, "ruled", min_severity=None, group_by=["name", "labels.absent"])
    world.rule(when="event.name == 'Slow'", channels=["ruled"])
    api.silence(world.now, world.at("1h"), ("alertname", "=", "Slow"))
    api.fire(DISK, {"alertname": "Slow", "team": "db"}, {"alertname": "Stray"})

    def groups(**query):
        found = api.get("/alerts/groups", **query)
        return [(one["receiver"]["name"], one["labels"], len(one["alerts"])) for one in found]

    assert groups() == [
        ("ruled", {"alertname": "Slow"}, 1),
        ("null", {"alertname": "Stray"}, 1),
        ("db", {"team": "db"}, 2),
    ]
    assert groups(receiver="d.", silenced="false") == [("db", {"team": "db"}, 1)]
    assert api.names(receiver="ruled|null") == ["Slow", "Stray"]
    assert api.names(receiver="rule") == []
    assert [one["name"] for one in api.get("/receivers")] == ["db", "ruled"]
    assert [one["name"] for one in api.get("/receivers", receiver_matchers="name!=db")] == ["ruled"]


def test_channels_that_name_one_receiver_are_listed_as_that_receiver(world, api, receiver):
    named = {"format": "alertmanager", "group_by": ["name"]}
    for channel, route_key in [("db", "{}"), ("db-webhook", "{}"), ("db-2", '{}/{team="db"}')]:
        world.channel(receiver, channel, route_key=route_key, **named)
        world.patch(f"/channels/{channel}", {"receiver": "team/db"})
    api.fire(DISK)

    [alert] = api.get("/alerts", receiver="team/db")
    assert alert["receivers"] == [{"name": "team/db"}]
    of_each_route = [("team/db", {"alertname": "DiskFull"}, [alert])] * 2
    groups = api.get("/alerts/groups", receiver="team/db")
    assert [(g["receiver"]["name"], g["labels"], g["alerts"]) for g in groups] == of_each_route
    assert [one["name"] for one in api.get("/receivers")] == ["team/db"]
    configured = yaml.safe_load(api.get("/status")["config"]["original"])["receivers"]
    assert [one["name"] for one in configured] == ["routed-by-tocsin", "team/db"]


def test_the_group_of_an_alert_without_a_name_has_no_alertname(world, api, receiver):
    world.channel(receiver, format="alertmanager", group_by=["name"], group_wait="0s")
    api.fire({"team": "db"})
    world.deliver()

    assert [one["labels"] for one in api.get("/alerts/groups")] == [{}]
    assert [one.body["groupKey"] for one in receiver.accepted] == ["{}:{}"]


def test_an_alert_is_inhibited_as_soon_as_its_inhibitor_fires(world, api):
    sides = {"while_firing": "event.name == 'NodeDown'", "inhibit": "event.name == 'DiskFull'"}
    world.post("/inhibitions", {"name": "node", **sides})
    api.fire(DISK)
    api.fire({"alertname": "NodeDown"})
    [inhibitor], [inhibited] = (
        api.get("/alerts", **{off: "false"}) for off in ("inhibited", "active")
    )
    assert inhibited["status"]["state"] == "suppressed"
    assert inhibited["status"]["inhibitedBy"] == [inhibitor["fingerprint"]]


def test_a_watchdog_is_listed_while_it_arrives(world, api):
    api.fire({"alertname": "Watchdog"}, DISK, endsAt=world.at("4m").isoformat())
    assert api.names(filter="alertname=Watchdog") == ["Watchdog"]
    assert api.names(filter="team=db") == ["DiskFull"]
    world.advance("5m")
    assert api.names() == []


def test_a_silence_names_both_its_author_and_the_token(world, api):
    uuid = api.silence(world.at("-1h"), world.at("900d"), ("severity", "=", "page"))
    shown = api.get(f"/silence/{uuid}")
    assert (shown["createdBy"], time_in(shown["startsAt"])) == ("p1", world.now)
    [own] = world.items("/silences")
    assert (own["uuid"], own["created_by"], own["on_behalf_of"]) == (uuid, "admin", "p1")
    assert audited(world)[-1] == ("admin", "alert.silence.create")
    assert "admin for p1" in Visitor(world).signed_in_as("viewer").get("/silences").text


def test_moving_the_end_of_a_silence_moves_the_page(world, api, ops):
    uuid = api.silence(world.now, world.at("10m"), ("team", "=", "db"))
    api.fire(DISK, endsAt=world.at("1d").isoformat())

    def queued_after(duration, new_end=None):
        if new_end:
            changed = {**api.get(f"/silence/{uuid}"), "endsAt": world.at(new_end).isoformat()}
            assert api.save(changed) == uuid
        world.advance(duration)
        world.sweep("review")
        return world.queued()

    assert queued_after("20m", new_end="5h") == []
    assert audited(world)[-1] == ("admin", "alert.silence.update")
    assert queued_after("2m", new_end="1m") == ["fired"]


def test_a_silence_made_in_tocsin_keeps_its_meaning_when_changed(world, api):
    api.fire(DISK)
    world.post("/silences", {"match": "severity=critical db-1", "for": "1h"})
    [shown] = api.get("/silences")
    added = {"name": "team", "value": "db", "isRegex": False}
    replacement = api.save({**shown, "matchers": [*shown["matchers"], added]})
    assert api.get(f"/silence/{shown['id']}")["status"] == {"state": "expired"}
    assert api.get("/alerts")[0]["status"]["silencedBy"] == [replacement]


def test_a_global_silence_is_shown_with_a_matcher_and_can_be_extended(world, api):
    world.post("/silences", {"global": True, "confirm": True, "for": "1h"})
    [shown] = api.get("/silences", filter='alertname=~".*"')
    assert api.save({**shown, "endsAt": world.at("2h").isoformat()}) == shown["id"]


def test_a_refused_change_leaves_the_silence_in_force(world, api):
    uuid = api.silence(world.now, world.at("1h"), ("team", "=", "db"))
    api.silence(world.now, world.at("1h"), ("team", "=~", "("), id=uuid, expect=400)
    world.sql("ALTER TABLE audit_entries ADD CONSTRAINT broken CHECK (false) NOT VALID")
    before = world.dump()
    api.silence(world.now, world.at("2h"), ("team", "=", "db"), id=uuid, expect=500)
    api.call("DELETE", f"/silence/{uuid}", expect=500)
    assert world.dump() == before
    assert api.get(f"/silence/{uuid}")["status"] == {"state": "active"}


def test_what_karma_and_grafana_probe(world, api, ops):
    status = api.get("/status")
    assert {"name": "ops"} in yaml.safe_load(status["config"]["original"])["receivers"]
    metrics = world.send("GET", "/metrics", b"", {})[1]
    [build] = [line for line in metrics.splitlines() if line.startswith("alertmanager_build_info")]
    assert f'version="{status["versionInfo"]["version"]}"' in build
    # Grafana takes a server that answers the last for Mimir.
    probes = ("/-/healthy", "/-/ready", "/api/v1/status/buildinfo")
    assert [world.send("GET", path, b"", {})[0] for path in probes] == [200, 200, 404]
