from base64 import b64encode

import pytest

VALUE = "s3cr3t-value"
NAME = "TOCSIN_SECRET_KEY"


def test_headers_are_sent_and_their_secrets_are_kept_nowhere(world, hook, receiver):
    world.secret("KEY", f"{VALUE}\n")
    headers = {
        "X-Team": "db",
        "content-type": "application/vnd.alerts+json",
        "X-Api-Key": {"ref": NAME},
        "X-Token": {"ref": NAME, "prefix": "Bearer "},
        "Authorization": {"ref": NAME, "username": "tocsin"},
    }
    world.channel(receiver, headers=headers, secret_ref=world.secret("SIGNS", "signing key"))
    hook.fire()

    world.deliver()

    [message] = receiver.accepted
    assert {name: message.headers.get_all(name) for name in headers} == {
        "X-Team": ["db"],
        "content-type": ["application/vnd.alerts+json"],
        "X-Api-Key": [VALUE],
        "X-Token": [f"Bearer {VALUE}"],
        "Authorization": ["Basic " + b64encode(f"tocsin:{VALUE}".encode()).decode()],
    }
    assert message.is_signed_with("signing key")
    assert world.get("/channels/ops")["headers"] == headers
    assert VALUE not in str(world.dump())


@pytest.mark.parametrize(
    ("headers", "problem"),
    [
        ({"X-A": "one\r\nX-B: two"}, "one line"),
        ({"X-A: one\r\nX-B": "two"}, "header's name"),
        ({"X-A": {"ref": NAME, "prefix": "a\n"}}, "one line"),
        ({"X-A": {"ref": NAME, "username": "a:b"}}, "without a colon"),
        ({"X-A": {"ref": NAME, "username": "a", "prefix": "b"}}, "either prefix or username"),
        ({"X-A": {"ref": VALUE}}, "never its value"),
        ({"X-A": f"Bearer {NAME}"}, "To send a secret's value"),
        ({"X-A": " "}, "Give text"),
        ({"X-A": "1", "x-a": "2"}, "given twice"),
        ({"Host": "other"}, "sets this header itself"),
        ({"Tocsin-Signature": "v1=0"}, "sets this header itself"),
        ({"Authorization": f"Bearer {VALUE}"}, "is a secret"),
    ],
)
def test_a_bad_header_is_refused(world, receiver, headers, problem):
    spec = {"name": "ops", "kind": "webhook", "url": receiver.url, "headers": headers}

    message = world.post("/channels", spec, expect=422)["message"]

    assert problem in message
    assert VALUE not in message


def test_a_secret_with_a_line_break_waits_until_it_is_fixed(world, hook, receiver):
    world.channel(receiver, headers={"X-Key": {"ref": world.secret("KEY", VALUE)}})
    world.secret("KEY", f"{VALUE}\r\nX-Other: 1")
    hook.fire()
    world.deliver()
    assert receiver.attempts == []
    error = world.get("/channels/ops")["status"]["last_error"]
    assert error == f"secret {NAME} must be one line of plain ASCII"

    world.secret("KEY", VALUE)
    world.advance("5m")
    world.deliver()

    assert [one.headers["X-Key"] for one in receiver.accepted] == [VALUE]


def test_headers_follow_no_redirect(world, hook, receiver):
    world.channel(receiver, headers={"X-Key": {"ref": world.secret("KEY", VALUE)}})
    receiver.answer = lambda _: (307, {"Location": f"{receiver.url}/elsewhere"})
    hook.fire()

    world.deliver()

    assert {one.path for one in receiver.attempts} == {"/ops"}


def test_a_header_cannot_name_the_secret_of_a_source(world, receiver):
    world.source("other", token_ref=world.secret("KEY", VALUE * 3))
    spec = {"name": "ops", "kind": "webhook", "url": receiver.url}

    refused = world.post("/channels", {**spec, "headers": {"X-Key": {"ref": NAME}}}, expect=422)

    assert "belongs to source other" in refused["message"]
