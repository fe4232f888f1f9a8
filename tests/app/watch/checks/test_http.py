"""Redirects, bodies, headers and response times."""

import gzip
import socket
import time
from ipaddress import ip_address

import pytest

from app.base.egress import resolver
from app.base.egress.policy import AddressPolicy
from tests.support.receiver import Receiver
from tests.support.waiting import free_port


@pytest.fixture
def site():
    """Answers each path as its `pages` say."""
    started = Receiver().start()
    started.pages = {"/ok": 200}
    started.answer = lambda received: started.pages.get(received.path, 404)
    yield started
    started.stop()


other_site = site


def to(location, status=302):
    return status, {"Location": location}


def probed(world, *targets, kind="http", **more):
    spec = {"name": "web", "kind": kind, "targets": targets, "timeout": "10s", **more}
    world.post("/checks", spec)
    world.sweep("checks")
    states = world.get("/checks/web")["states"]
    return [f"{state['result']}: {state['detail']}" for state in states]


def test_a_redirect_to_a_failure_is_down_and_the_hop_is_named(world, site):
    closed = f"http://127.0.0.1:{free_port()}/"
    site.pages |= {"/a": to("/b", 301), "/b": to("/bad?session=1"), "/bad?session=1": 502}
    site.pages |= {"/closed": to(closed), "/good": to("ok", 308)}

    assert probed(world, *(site.url + path for path in ("/a", "/closed", "/good"))) == [
        f"down: HTTP 502 (redirect 2, to {site.url}/bad)",
        f"down: connection failed (redirect 1, to {closed})",
        f"up: HTTP 200 (redirect 1, to {site.url}/ok)",
    ]


@pytest.mark.parametrize("more", [{"follow_redirects": False}, {"expect_status": [200, 302]}])
def test_a_redirect_can_be_the_answer(world, site, more):
    site.pages["/"] = to("/missing")

    assert probed(world, site.url, **more) == ["up: HTTP 302"]


def test_redirects_that_lead_nowhere_are_down(world, site):
    site.pages |= {f"/{n}": to(f"/{n + 1}") for n in range(12)}
    site.pages |= {"/loop": to("/back"), "/back": to("/loop#top"), "/none": 302}
    site.pages |= {"/mail": to("mailto:p1"), "/broken": to("http://[")}
    paths = ("/0", "/loop", "/none", "/mail", "/broken")

    found = probed(world, *(site.url + path for path in paths))

    reasons = ("more than 10 redirects", "loop", "no Location", "not a usable", "not a usable")
    for one, reason in zip(found, reasons, strict=True):
        assert one.startswith("down: HTTP 302") and reason in one


def test_the_policy_is_asked_at_each_hop(world, site):
    world.restart(egress_allow="127.0.0.1/32")
    with socket.create_server(("127.0.0.2", 0)) as unlisted:
        site.pages["/"] = to(f"http://127.0.0.2:{unlisted.getsockname()[1]}/")

        [found] = probed(world, site.url)

        assert found.startswith("down: address not allowed") and "redirect 1" in found
        unlisted.setblocking(False)
        with pytest.raises(BlockingIOError):
            unlisted.accept()


def test_one_timeout_covers_every_hop(world, site):
    site.answer = lambda received: time.sleep(0.3) or to(received.path + "x")

    [found] = probed(world, site.url, timeout="1s")

    assert found.startswith("down") and len(site.attempts) <= 4


def test_headers_stay_at_the_first_origin(world, site, other_site):
    site.pages |= {"/": to("/same"), "/same": to(f"{other_site.url}/away")}
    other_site.pages["/away"] = to(f"{site.url}/correct-horse")
    secret = world.secret("KEY", "correct-horse")

    [found] = probed(world, site.url, headers={"X-Team": "db", "X-Api-Key": {"ref": secret}})

    sent = [(one.headers["X-Team"], one.headers["X-Api-Key"]) for one in site.attempts]
    assert sent == [("db", "correct-horse"), ("db", "correct-horse"), (None, None)]
    assert set(other_site.attempts[0].headers) == {"Host", "User-Agent", "Accept"}
    assert "without the check's headers" in found
    assert "correct-horse" not in world.dump()


def test_a_secret_that_cannot_be_sent_says_nothing_about_the_target(world, site):
    [found] = probed(world, site.url, headers={"X-Key": {"ref": "TOCSIN_SECRET_KEY"}})

    assert found.startswith("unknown") and "TOCSIN_SECRET_KEY" in found
    assert site.attempts == []


def test_the_body_must_hold_the_text(world, site):
    text, packed = "état: prêt", {"Content-Encoding": "gzip"}
    latin = {"Content-Type": 'text/plain; charset="ISO-8859-1"'}
    pages = {
        "/plain": (200, {}, f"private {text}".encode()),
        "/latin": (200, latin | packed, gzip.compress(text.encode("latin-1"))),
        "/meta": (200, {}, f"<meta charset=windows-1252>{text}".encode("latin-1")),
        "/endless": (200, {"Content-Length": 10**12}, text.encode()),
        "/lacks": (200, {}, b"private"),
        "/huge": (200, packed, gzip.compress(b" " * 20_000_000 + text.encode())),
        "/garbled": (200, packed, b"this is not gzip at all"),
        "/short": (200, {"Content-Length": 99, "Connection": "close"}, b"private"),
        "/error": (500, {}, text.encode()),
        "/moved": (302, {"Location": "/ok"}, text.encode()),
    }
    site.pages |= pages

    assert probed(world, *(site.url + path for path in pages), expect_text=text) == [
        *["up: HTTP 200"] * 4,
        "down: HTTP 200, but the body lacks the expected text",
        "down: HTTP 200, but the first 1 MiB of the body lacks the expected text",
        *["down: HTTP 200, but the body could not be read as far as the expected text"] * 2,
        "down: HTTP 500",
        f"down: HTTP 200, but the body lacks the expected text (redirect 1, to {site.url}/ok)",
    ]
    assert "private" not in world.dump()


def test_a_slow_answer_is_down_and_its_time_is_shown(world, site):
    site.answer = lambda received: time.sleep(0.1) or (200 if received.path == "/ok" else to("/ok"))

    [found] = probed(world, site.url, max_response_time="150ms")

    assert found.startswith("down: HTTP 200, but it took") and "150ms" in found
    assert world.get("/checks/web")["states"][0]["response_ms"] >= 200
    world.patch("/checks/web", {"max_response_time": "10s", "timeout": "2s"}, expect=422)


@pytest.fixture
def _known_name(monkeypatch):
    """The one name that resolves. No lookup leaves the process."""
    names = {"xn--bcher-kva.xn--fa-hia.test": (ip_address("127.0.0.1"),)}
    monkeypatch.setattr(resolver, "_resolve", lambda host: names.get(host, ()))


@pytest.mark.usefixtures("_known_name")
def test_internationalised_names_are_probed(world, site):
    place = f"Bücher.faß.test:{site.port}"
    site.pages["/%C3%A4"] = to(f"//{place}/ö k".encode().decode("latin-1"))
    site.pages["/%C3%B6%20k"] = 200

    assert probed(world, f"http://{place}/ä")[0].startswith("up")
    assert site.attempts[1].headers["Host"] == f"xn--bcher-kva.xn--fa-hia.test:{site.port}"
    world.delete("/checks/web")
    assert probed(world, place, kind="tcp") == ["up: connected"]
    world.post("/checks", {"name": "ping", "kind": "ping", "targets": ["bücher.faß.test"]})


@pytest.mark.usefixtures("_known_name")
def test_a_channel_posts_to_an_internationalised_name(world, site, hook):
    url = f"http://bücher.faß.test:{site.port}/ok"
    world.post(
        "/channels",
        {"name": "chat", "kind": "slack", "url_ref": world.secret("U", url), "group_wait": "0"},
    )

    hook.fire()
    world.deliver()

    assert len(site.accepted) == 1


def test_a_secret_needs_tls_where_a_channel_would(world, site, monkeypatch):
    asked, check = [], AddressPolicy.check

    def note(policy, addresses, *, is_encrypted):
        asked.append(policy.needs_tls)
        check(policy, addresses, is_encrypted=is_encrypted)

    monkeypatch.setattr(AddressPolicy, "check", note)
    probed(world, site.url, headers={"X-Team": "db"})
    world.patch("/checks/web", {"headers": {"X-Key": {"ref": world.secret("KEY", "a-secret")}}})
    world.sweep("checks")

    assert asked == [False, True]


@pytest.mark.parametrize(("host", "is_its_own"), [("127.0.0.1", True), ("localhost", False)])
def test_only_the_targets_own_certificate_is_noted(world, site, receiver, host, is_its_own):
    world.restart(egress_allow="127.0.0.0/8,::1/128")
    site.pages["/"] = to(f"https://{host}:{receiver.port}/")

    assert probed(world, site.url)[0].startswith("up")

    [state] = world.get("/checks/web")["states"]
    assert (state["certificate_expires_at"] is not None) == is_its_own


def test_a_check_that_cannot_run_raises_an_alert_until_it_can(world, site):
    probed(world, f"{site.url}/ok", headers={"X-Key": {"ref": "TOCSIN_SECRET_KEY"}})
    assert world.evaluate("check-cannot-run") == []
    assert world.evaluate("check-cannot-run", "5m") == ["web"]
    [alert] = world.items("/alerts?name=check-cannot-run")
    assert alert["severity"] == "critical" and "TOCSIN_SECRET_KEY" in alert["summary"]

    world.secret("KEY", "correct-horse")
    world.restart()
    world.sweep("checks")
    world.evaluate("check-cannot-run")
    assert world.evaluate("check-cannot-run", "5m") == []


def test_every_3xx_but_not_modified_is_a_redirect(world, site):
    site.pages |= {"/300": to("/bad", 300), "/bad": 502, "/list": 300, "/305": 305, "/304": 304}

    assert probed(world, *(site.url + path for path in ("/300", "/list", "/305", "/304"))) == [
        f"down: HTTP 502 (redirect 1, to {site.url}/bad)",
        "down: HTTP 300, but it has no Location header",
        "down: HTTP 305, but it has no Location header",
        "up: HTTP 304",
    ]
