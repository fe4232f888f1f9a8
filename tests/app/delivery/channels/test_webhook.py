import socket

import pytest
import trustme

from tests.support.receiver import Receiver


def last_error(world, channel="ops"):
    world.post(f"/channels/{channel}/test")
    world.deliver()
    return world.get(f"/channels/{channel}")["status"]["last_error"]


def test_the_message_follows_the_contract(world, hook, receiver):
    world.restart(installation="site=paris", public_url="https://tocsin.example/")
    world.channel(receiver, secret_ref=world.secret("OPS", "\ufeffclé secrète\r\n"))
    started = world.at("-1m")
    details = {"instance": "db:9100", "summary": "97 %", "annotations": {"runbook": "here"}}
    alert_id = hook.fire(severity="crit", starts_at=started.isoformat(), **details)["alert_id"]
    hook.resolve(instance="db:9100")

    world.deliver()

    fired, resolved = receiver.accepted
    assert fired.is_signed_with("clé secrète")
    assert fired.headers["Content-Type"] == "application/json"
    assert [fired.id, resolved.id] == [row["id"] for row in world.items("/deliveries")]
    now = f"{world.now:%Y-%m-%dT%H:%M:%SZ}"
    assert fired.body == {
        "version": 1,
        "event": "fired",
        "installation": {"site": "paris"},
        "sentAt": fired.body["sentAt"],
        "alert": {
            "id": alert_id,
            "rule": "DiskFull",
            "title": "DiskFull",
            "subject": "db:9100",
            "about": "db",
            "severity": "critical",
            "summary": "97 %",
            "value": None,
            "threshold": None,
            "startedAt": f"{started:%Y-%m-%dT%H:%M:%SZ}",
            "firedAt": now,
            "resolvedAt": None,
            "source": "prod",
            "host": "db",
            "labels": {"severity": "crit", "peer_ip": "127.0.0.1", "peer_netgroup": "away"},
            "annotations": {"runbook": "here"},
            "url": f"https://tocsin.example/alerts/{alert_id}",
            "sourceUrl": None,
        },
    }
    assert resolved.body["alert"] == {**fired.body["alert"], "resolvedAt": now}


def test_a_late_message_still_describes_its_own_change(world, hook, receiver, ops):
    hook.fire(severity="warning")
    hook.fire(severity="critical")

    world.deliver()

    assert [one.body["alert"]["severity"] for one in receiver.accepted] == ["warning", "critical"]


def test_a_test_message_takes_the_same_path(world, receiver, ops):
    delivery = world.post("/channels/ops/test")
    world.deliver()

    assert receiver.news() == [("test", "Test message")]
    assert world.get(f"/deliveries/{delivery['id']}")["state"] == "delivered"
    assert world.get("/channels/ops")["status"]["last_delivered_at"] == world.now.isoformat()


def test_secrets_are_read_at_send_time_and_both_sign_during_a_rotation(world, receiver):
    world.channel(receiver, secret_ref="TOCSIN_SECRET_NEW", previous_secret_ref="TOCSIN_SECRET_OLD")
    assert last_error(world) == "secret TOCSIN_SECRET_NEW is not set on the worker"
    assert receiver.attempts == []

    world.secret("NEW", "the new key")
    world.secret("OLD", "the old key")
    assert last_error(world) is None

    assert len(receiver.accepted) == 2
    assert all(one.is_signed_with("the new key") for one in receiver.accepted)
    assert all(one.is_signed_with("the old key") for one in receiver.accepted)


def test_a_url_can_be_a_secret(world, receiver):
    reference = world.secret("URL", f"https://localhost:{receiver.port}/T000/hidden")
    world.post("/channels", {"name": "ops", "kind": "webhook", "url_ref": reference})

    assert last_error(world) is None
    assert receiver.accepted[0].path == "/T000/hidden"
    assert "hidden" not in world.dump()


def test_reasons_are_coarse(world, receiver, ops):
    receiver.answer = lambda received: (500, {}, b"internal detail")
    assert last_error(world) == "HTTP 500"

    receiver.stop()
    assert last_error(world) == "connection failed"
    assert "internal detail" not in world.dump()


def test_an_untrusted_certificate_gets_nothing(world):
    stranger = Receiver(trustme.CA()).start()
    world.channel(stranger)

    assert last_error(world) == "TLS failed"
    assert stranger.attempts == []
    stranger.stop()


def test_a_redirect_is_a_failure(world, receiver, ops):
    receiver.answer = lambda received: (307, {"Location": f"{receiver.url}/elsewhere"})

    assert last_error(world) == "HTTP 307"
    assert [one.path for one in receiver.attempts] == ["/ops"]


def test_a_huge_answer_is_cut_off_and_its_status_counts(world, receiver, ops):
    receiver.answer = lambda received: (200, {"Content-Length": 10**12}, b"x" * 500_000)

    assert last_error(world) is None


def test_proxy_variables_are_ignored(world, receiver, ops, monkeypatch):
    proxy = Receiver()
    monkeypatch.setenv("https_proxy", proxy.url)

    assert last_error(world) is None


def test_the_address_is_checked_again_before_sending(world, receiver, ops):
    world.restart(egress_allow="")

    assert last_error(world) == "address not allowed"
    assert receiver.attempts == []


def test_a_name_goes_to_exactly_the_address_that_was_checked(world, monkeypatch):
    plain = Receiver().start()
    answers = [(socket.AF_INET, socket.SOCK_STREAM, 0, "", ("127.0.0.1", 0))]
    # Only Python knows this name, so libcurl cannot have looked it up again.
    monkeypatch.setattr(socket, "getaddrinfo", lambda *args, **kwargs: answers)
    spec = {"name": "ops", "kind": "webhook", "url": f"http://receiver.invalid:{plain.port}/"}
    world.post("/channels", spec)

    assert last_error(world) is None
    assert plain.accepted[0].headers["Host"] == f"receiver.invalid:{plain.port}"

    answers.clear()
    world.restart()
    assert last_error(world) == "name did not resolve"
    plain.stop()


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({"url": "https://127.0.0.1/"}, "TOCSIN_EGRESS_ALLOW=127.0.0.1/32"),
        ({"url": "https://localhost/"}, "own machine"),
        ({"url": "https://2130706433/"}, "own machine"),
        ({"url": "ftp://localhost/"}, "must start with https://"),
        ({"url": "https://user:pw@localhost/"}, "url_ref"),
        ({}, "either url or url_ref"),
        ({"url_ref": "TOCSIN_DATABASE_URL"}, "TOCSIN_SECRET_"),
        ({"url_ref": "TOCSIN_SECRET_../x"}, "TOCSIN_SECRET_"),
        ({"url_ref": "TOCSIN_SECRET_X", "retry": {"first": "1h"}}, "retry.max"),
        ({"url_ref": "TOCSIN_SECRET_X", "colour": "red"}, "colour: Unknown field"),
        ({"kind": "pigeon"}, "kind: Must be one of"),
    ],
)
def test_a_bad_channel_is_refused_with_the_remedy(world, fields, problem):
    world.restart(egress_allow="")

    answer = world.post("/channels", {"name": "ops", "kind": "webhook", **fields}, expect=422)

    assert problem in answer["message"]


def test_signed_channels_share_neither_url_nor_key(world, receiver):
    world.channel(receiver, secret_ref=world.secret("OPS", "one key"))

    def problem(path, reference):
        spec = {"name": "b", "kind": "webhook", "url": receiver.url + path, "secret_ref": reference}
        return world.post("/channels", spec, expect=422)["message"]

    assert "has this URL" in problem("/ops", world.secret("B", "another key"))
    assert "signs with this key" in problem("/b", "TOCSIN_SECRET_OPS")
    assert "signs with this key" in problem("/b", world.secret("PADDED", "one key\0\0"))
    assert world.patch("/channels/ops", {"min_severity": "warning"})["min_severity"] == "warning"
