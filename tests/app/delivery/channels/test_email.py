import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
import trustme

from app.base.egress import smtp
from tests.support.bodies import awkward_alert
from tests.support.mail import add_channel, running_mail_server
from tests.support.postfix import running_postfix
from tests.support.waiting import eventually


@pytest.fixture
def start_server(authority):
    def start(tls="starttls", issuer=authority, name="localhost"):
        return stack.enter_context(running_mail_server(issuer, tls, name))

    with ExitStack() as stack:
        yield start


def result(world):
    world.deliver()
    delivery = world.items("/deliveries?channel=mail")[-1]
    return delivery["state"], delivery["last_error"]


@pytest.mark.parametrize("tls", ["starttls", "implicit"])
def test_a_resolve_follows_its_firing_in_one_thread(world, hook, start_server, tls):
    mailbox = start_server(tls)
    add_channel(world, mailbox.port, tls=tls)
    hook.fire(host="db-é", summary="97 % utilisé")
    world.deliver()
    hook.resolve(host="db-é")
    world.advance("1m")
    world.deliver()

    fired, resolved = mailbox.mails
    assert fired["Subject"] == "Warning: DiskFull on db-é"
    assert resolved["Subject"] == "Resolved: DiskFull on db-é"
    assert fired.get_content().startswith("97 % utilisé")
    assert fired["References"] == resolved["References"]
    assert fired["Message-ID"] != resolved["Message-ID"]
    assert (fired["From"], fired["Auto-Submitted"]) == (
        "Tocsin é <tocsin@example.com>",
        "auto-generated",
    )


@pytest.mark.parametrize("name", [None, "=?utf-8?q?a=0D=0ABcc:_evil@example.com?="])
def test_alert_text_adds_no_header_and_no_long_line(world, hook, start_server, name):
    mailbox = start_server()
    add_channel(world, mailbox.port)
    hook.send({**awkward_alert("😀"), **({"name": name} if name else {})})
    world.deliver()

    [envelope], [mail] = mailbox.envelopes, mailbox.mails
    assert envelope.rcpt_tos == ["ops@example.com"] and "Bcc" not in mail
    assert mail.get_content_type() == "text/plain" and "@everyone" in mail.get_content()
    assert max(map(len, envelope.content.splitlines())) <= 998


def test_a_refused_mail_is_retried_under_the_same_id_and_then_plain(world, hook, start_server):
    mailbox = start_server()
    add_channel(world, mailbox.port)
    mailbox.answers = ["451 Slow down", "554 Spam"]
    hook.fire(summary="cheap disks")
    assert result(world) == ("pending", "SMTP 451")

    world.advance("3s")
    assert result(world) == ("delivered", "SMTP 554")
    assert ["cheap" in mail.get_content() for mail in mailbox.mails] == [True, True, False]
    assert len({mail["Message-ID"] for mail in mailbox.mails}) == 1


def test_one_dead_mailbox_does_not_stop_the_others_and_is_on_record(world, hook, start_server):
    mailbox = start_server()
    add_channel(world, mailbox.port, to=["gone@example.com", "ops@example.com"])
    event = hook.fire()
    world.deliver()

    reason = world.get(f"/events/{event['id']}")["reason"]
    assert reason == "delivered to mail; gave up on mail for gone@example.com (SMTP 550)"
    world.patch("/channels/mail", {"to": ["gone@example.com"]})
    hook.fire("Another")
    assert result(world) == ("pending", "SMTP 550")


def test_a_recipient_refused_for_now_is_retried_alone_and_in_order(world, hook, start_server):
    mailbox = start_server()
    add_channel(world, mailbox.port, to=["full@example.com", "ops@example.com"], group_by=None)
    mailbox.full = {"full@example.com"}
    for send in (hook.fire, hook.resolve):
        send()
        world.deliver()
        world.advance("3s")
    mailbox.full = set()
    world.advance("1m")
    world.deliver()

    subjects = [mail["Subject"].partition(":")[0] for mail in mailbox.mails]
    assert list(zip(subjects, (one.rcpt_tos for one in mailbox.envelopes), strict=True)) == [
        ("Warning", ["ops@example.com"]),
        ("Resolved", ["ops@example.com"]),
        ("Warning", ["full@example.com"]),
        ("Resolved", ["full@example.com"]),
    ]


def test_a_strict_postfix_takes_the_mail_and_defers_one_recipient(
    world, hook, start_server, monkeypatch
):
    monkeypatch.setattr(socket, "gethostname", lambda: "tocsin-7d9f")
    mailbox = start_server("none")
    with running_postfix(mailbox.port) as postfix:
        plain = {"tls": "none", "username": None, "password_ref": None}
        add_channel(
            world, postfix.port, host="127.0.0.1", to=["a@example.com", "b@example.com"], **plain
        )
        postfix.defer("b@example.com")
        hook.fire()
        assert result(world) == ("pending", "SMTP 450")

        postfix.defer()
        world.advance("3s")
        assert result(world) == ("delivered", "SMTP 450")
        eventually(lambda: len(mailbox.envelopes) == 2)

    assert sorted(one.rcpt_tos for one in mailbox.envelopes) == [
        ["a@example.com"],
        ["b@example.com"],
    ]


def test_a_recipient_who_got_the_resolve_is_not_sent_the_firing_after_it(world, hook, start_server):
    mailbox = start_server()
    add_channel(world, mailbox.port, to=["full@example.com", "ops@example.com"], group_by=None)
    mailbox.full = {"full@example.com"}
    hook.fire()
    world.deliver()
    mailbox.full = set()
    hook.resolve()
    world.deliver()
    world.advance("1m")
    world.deliver()

    assert [mail["Subject"] for mail in mailbox.mails] == [
        "Warning: DiskFull",
        "Resolved: DiskFull",
    ]


@pytest.mark.parametrize(
    ("server", "error"),
    [
        ({"issuer": trustme.CA()}, "TLS failed"),
        ({"name": "other.example"}, "TLS failed"),
        ({"tls": "none"}, "the server offers no STARTTLS, or no login"),
    ],
)
def test_nothing_is_sent_without_verified_tls(world, hook, start_server, server, error):
    mailbox = start_server(**server)
    add_channel(world, mailbox.port)
    hook.fire()

    assert (result(world), mailbox.envelopes) == (("pending", error), [])


def test_a_wrong_password_is_not_shown(world, hook, start_server):
    add_channel(world, start_server().port, password_ref=world.secret("WRONG", "not this one"))
    hook.fire()

    assert result(world) == ("pending", "SMTP 535")
    assert "not this one" not in world.dump()


def test_a_relay_without_tls_needs_the_operators_consent(world, hook, start_server):
    add_channel(world, start_server("none").port, tls="none", username=None, password_ref=None)
    hook.fire()
    assert result(world) == ("delivered", None)

    world.restart(egress_allow="")
    hook.fire("Another")
    assert result(world) == ("pending", "address not allowed")


def test_a_silent_server_is_cut_off_and_holds_up_no_one(world, hook, receiver, ops, monkeypatch):
    hang_ups = []
    monkeypatch.setattr(smtp.threading, "Timer", lambda *args: HeldTimer(hang_ups, *args))
    with socket.create_server(("127.0.0.1", 0)) as silent, ThreadPoolExecutor(1) as pool:
        add_channel(world, silent.getsockname()[1], host="127.0.0.1")
        hook.fire()
        sending = pool.submit(result, world)
        eventually(lambda: receiver.accepted and hang_ups)
        hang_ups[0]()

        assert sending.result() == ("pending", "connection failed")


class HeldTimer(threading.Thread):
    """Goes off when the test says so."""

    def __init__(self, calls, seconds, function, arguments):
        super().__init__(target=calls.append, args=[lambda: function(*arguments)])
        assert 0 < seconds <= 15

    def cancel(self):
        pass


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({"to": ["a@example.com, b@example.com"]}, "Give one address"),
        ({"to": ["ops"]}, "Give one address"),
        ({"from": "a@example.com\r\nBcc: b"}, "Give one address"),
        ({"host": "localhost:587"}, "The port has its own field"),
        ({"tls": "none"}, "never sent without TLS"),
        ({"password_ref": None}, "or neither"),
    ],
)
def test_a_bad_channel_is_refused_with_the_remedy(world, fields, problem):
    assert problem in add_channel(world, 587, expect=422, **fields)["message"]
