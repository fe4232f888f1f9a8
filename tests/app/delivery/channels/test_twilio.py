"""Text messages and calls, against a stand-in for Twilio."""

import subprocess
import sys
import threading
from xml.etree import ElementTree

import pytest

from app.domain.channels.kinds.twilio import may_be_on_internet
from tests.support.twilio import Twilio, error, words_in

PUBLIC_URL = "https://tocsin.example.com"
FIRST, SECOND = "+15550100", "+15550101"


@pytest.fixture
def twilio(world, receiver):
    world.restart(public_url=PUBLIC_URL)
    return Twilio(world, receiver)


def set_up(twilio, mode, **more):
    """p1 has a second number, which is due only after five minutes."""
    twilio.add_channel("phone", mode, **more)
    contacts = [
        {"channel": "phone", "to": FIRST},
        {"channel": "phone", "to": SECOND, "after": "5m"},
    ]
    twilio.world.post("/people", {"name": "p1", "contacts": contacts})
    steps = [{"after": "0s", "people": ["p1"]}]
    twilio.world.post("/escalations", {"name": "db", "when": "true", "steps": steps})


def send(world):
    for _ in range(2):
        world.advance("1s")
        world.deliver()


def page(twilio, hook, mode, **fields):
    set_up(twilio, mode)
    hook.fire(**fields)
    send(twilio.world)
    [request] = twilio.requests
    return request


def first_delivery(world):
    return world.items("/deliveries")[0]


def acknowledged_by(world):
    return world.items("/alerts")[0]["acknowledged_by"]


@pytest.mark.parametrize("summary", ["The disk is full.", "x" * 5000, "🔥" * 2000])
def test_an_sms_is_short_and_ends_with_its_whole_link(world, twilio, hook, summary):
    body = page(twilio, hook, "sms", host="db-1", summary=summary)["Body"]

    assert "DiskFull on db-1" in body
    assert len(body) <= 300
    assert body.isascii() == summary.isascii()
    assert body.split()[-1].startswith(PUBLIC_URL)
    assert world.visit(body.split()[-1])[0] == 200


def test_a_key_press_acknowledges(world, twilio, hook):
    call = page(twilio, hook, "call", host="db-1")
    assert "DiskFull on db-1" in words_in(call["Twiml"])
    assert "/hook/ack/" not in call["Twiml"]

    assert "Press 1" in twilio.press(call, "5")
    assert acknowledged_by(world) is None
    assert twilio.press(call, "1") == "Acknowledged. Goodbye."
    assert "already acknowledged by p1" in twilio.press(call, "1")

    twilio.report(call, CallStatus="completed")
    send(world)
    assert acknowledged_by(world) == "p1"
    assert twilio.numbers == [FIRST]
    assert "not acknowledged" not in str(first_delivery(world))


@pytest.mark.parametrize("text", ["</Say><Dial>+15550123</Dial>\uffff", "&\u4e2d" * 3000])
def test_an_alerts_words_stay_words_in_a_call(twilio, hook, text):
    call = page(twilio, hook, "call", name=text[:100], summary=text)

    tags = {element.tag for element in ElementTree.fromstring(call["Twiml"]).iter()}
    assert tags == {"Response", "Gather", "Say"}
    assert text[:20] in words_in(call["Twiml"])


@pytest.mark.parametrize(
    ("mode", "fields", "reason"),
    [
        ("call", {"CallStatus": "no-answer"}, "the call was not answered"),
        ("call", {"CallStatus": "failed"}, "the call failed"),
        ("call", {"CallStatus": "completed"}, "perhaps by voicemail"),
        ("sms", {"MessageStatus": "undelivered", "ErrorCode": "30003"}, "Twilio error 30003"),
    ],
)
def test_a_page_that_does_not_arrive_starts_the_next_contact(
    world, twilio, hook, mode, fields, reason
):
    request = page(twilio, hook, mode)

    assert twilio.report(request, **fields)[0] == 204
    send(world)

    assert twilio.numbers == [FIRST, SECOND]
    assert reason in str(first_delivery(world))
    is_broken = fields.get("CallStatus") not in ("no-answer", "completed")
    state = world.get("/people/p1")["contact_status"][0]["state"]
    assert state == ("failing" if is_broken else "ok")
    assert first_delivery(world)["status"] == "not received"


def test_a_failure_that_is_reported_before_the_answer_is_kept(world, twilio, hook):
    def fail_first(form):
        if form["To"] == FIRST:
            twilio.report(form, MessageStatus="failed")
            world.advance("1s")

    twilio.interfere = fail_first
    set_up(twilio, "sms")
    hook.fire()
    send(world)
    send(world)

    assert twilio.numbers == [FIRST, SECOND]
    assert "the SMS could not be sent" in str(first_delivery(world))
    assert first_delivery(world)["status"] == "not received"


def test_an_sms_that_arrives_starts_nothing(world, twilio, hook):
    request = page(twilio, hook, "sms")

    for status in ("sent", "delivered"):
        assert twilio.report(request, MessageStatus=status)[0] == 204
    send(world)

    assert twilio.numbers == [FIRST]


def test_a_callback_needs_the_signature_of_its_own_url_and_channel(world, twilio, hook):
    call = page(twilio, hook, "call")
    url, key = call["StatusCallback"].replace("/status", "/key"), {"Digits": "1"}
    twilio.add_channel("other", "call", token_ref=world.secret("OTHER", "another token"))

    assert twilio.call_back(url, key, token="another token")[0] == 403
    assert twilio.call_back(url, key, signed_url=call["StatusCallback"])[0] == 403
    assert twilio.call_back(call["StatusCallback"], {"CallStatus": "busy"}, token="x")[0] == 403
    assert world.send("POST", url.removeprefix(PUBLIC_URL), b"Digits=1", {})[0] == 403
    twilio.call_back(url.replace("=phone", "=other"), key, token="another token")

    send(world)
    assert acknowledged_by(world) is None
    assert twilio.numbers == [FIRST]


def test_callbacks_may_have_an_address_of_their_own(world, twilio, hook):
    set_up(twilio, "call", callback_url="https://hooks.example.com:8443/tocsin/")
    hook.fire()
    send(world)

    assert twilio.requests[0]["StatusCallback"].startswith(
        "https://hooks.example.com:8443/tocsin/h"
    )
    assert "Acknowledged" in twilio.press(twilio.requests[0], "1")


@pytest.mark.parametrize(
    ("public_url", "callbacks"), [("http://127.0.0.1:8080", True), (PUBLIC_URL, False)]
)
def test_out_of_twilios_reach_a_call_speaks_and_offers_no_key(
    world, twilio, hook, public_url, callbacks
):
    world.restart(public_url=public_url)
    set_up(twilio, "call", callbacks=callbacks)
    hook.fire()
    send(world)

    [call] = twilio.requests
    assert "DiskFull" in words_in(call["Twiml"])
    assert "Gather" not in call["Twiml"]
    assert "Press" not in call["Twiml"]
    assert "StatusCallback" not in call


def test_a_channel_that_twilio_cannot_call_back_is_a_warning(world, twilio):
    assert "cannot reach" not in str(twilio.add_channel("public", "call"))
    world.restart(public_url="http://127.0.0.1:8080")

    assert "Twilio cannot reach" in str(twilio.add_channel("private", "call")["warnings"])
    assert "cannot reach" not in str(twilio.add_channel("meant", "call", callbacks=False))


@pytest.mark.parametrize(
    "host", ["localhost", "tocsin", "10.0.0.5", "[::1]", "tocsin.ops.svc.cluster.local", "a_b.org"]
)
def test_a_private_address_is_out_of_twilios_reach(host):
    assert not may_be_on_internet(f"https://{host}:8080")


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (error(400, 21211, f"{FIRST} is not valid"), "Twilio error 21211: the number is not valid"),
        (error(429, 20429, headers={"Retry-After": 60}), "HTTP 429, Twilio error 20429"),
        ("hang", "no answer in time"),
    ],
)
def test_twilio_refuses_throttles_or_hangs(world, twilio, hook, answer, reason):
    is_over = threading.Event()

    def interfere(form):
        if form["To"] == FIRST and answer == "hang":
            is_over.wait(30)
            return error(503, 20503)
        return answer if form["To"] == FIRST else None

    twilio.interfere = interfere
    set_up(twilio, "sms", timeout="2s" if answer == "hang" else "15s")
    hook.fire()
    send(world)
    is_over.set()

    assert twilio.numbers == [SECOND]
    assert reason in str(first_delivery(world))
    assert FIRST not in str(first_delivery(world))


def test_an_unanswered_test_call_is_recorded(world, twilio):
    set_up(twilio, "call")
    world.post("/people/p1/test", {"contact": 1})
    send(world)
    [call] = twilio.requests
    assert "Gather" not in call["Twiml"]

    twilio.report(call, CallStatus="no-answer")

    assert "the call was not answered" in str(first_delivery(world))


@pytest.mark.parametrize(
    "wrong", [{"min_severity": "critical"}, {"approvals": True}, {"from": 15550199}]
)
def test_a_channel_that_cannot_work_is_refused(twilio, wrong):
    refusal = twilio.add_channel("phone", "sms", expect=422, **wrong)

    assert list(refusal["errors"]["json"]) == list(wrong)


def test_the_sdk_is_not_loaded_at_start_up():
    code = "import sys, api.factory, app.delivery.dispatcher; sys.exit('twilio' in sys.modules)"

    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
