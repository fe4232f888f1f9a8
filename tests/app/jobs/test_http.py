import json
import threading
from base64 import b64encode

import pytest
import trustme
from marshmallow import ValidationError

from app.base.secret_fields import Purpose, secrets_in
from app.domain.jobs.kinds import JOB_ACTIONS
from app.domain.runbooks.steps import StepField
from app.jobs.runners.http import LONGEST_ANSWER_SHOWN
from tests.support.proxy import running_proxy
from tests.support.receiver import Receiver

TOKEN = "a-token-for-the-deploy-service"


def http(url, **more):
    return {"kind": "http", "url": url, **more}


def ran(world, action):
    job_id = world.start_job(action)
    world.run_jobs()
    return world.job(job_id), world.job_output(job_id)


def test_it_sends_what_the_approval_shows(world, receiver):
    secret = {"ref": world.secret("DEPLOY", TOKEN), "prefix": "Bearer "}
    action = http(f"{receiver.url}/flush", body='{"all": true}', headers={"Authorization": secret})
    receiver.answer = lambda _: (200, {}, b"flushed")
    job_id = world.start_job(action, require_approval=True)

    assert world.get(f"/approvals/{job_id}")["will_run"] == (
        f"POST {receiver.url}/flush, header Authorization: Bearer (the secret"
        ' TOCSIN_SECRET_DEPLOY), body {"all": true}'
    )
    world.post(f"/approvals/{job_id}/approve", expect=200)
    world.run_jobs()

    [sent] = receiver.attempts
    assert (sent.method, sent.path, sent.body) == ("POST", "/flush", {"all": True})
    assert sent.headers["Authorization"] == f"Bearer {TOKEN}"
    assert sent.headers["Content-Type"] == "application/json"
    assert world.job(job_id)["state"] == "succeeded"
    assert world.job_output(job_id) == f"POST {receiver.url}/flush\nflushed\nHTTP 200\n"


@pytest.mark.parametrize("status", [503, 307])
def test_a_bad_status_fails_it_with_no_retry_or_redirect(world, receiver, status):
    receiver.answer = lambda _: (status, {"Retry-After": 0, "Location": "/elsewhere"})

    job, _ = ran(world, http(receiver.url, method="PUT"))

    assert job["error"].startswith(f"The server answered HTTP {status}, not 2xx.")
    assert [one.method for one in receiver.attempts] == ["PUT"]
    assert ran(world, http(receiver.url, expect_status=[status]))[0]["state"] == "succeeded"


def test_the_answer_is_bounded_and_holds_no_secret(world, receiver):
    login = b64encode(f"p1:{TOKEN}".encode()).decode()
    start = f"got {login} ".ljust(LONGEST_ANSWER_SHOWN + len(login) - 25, ".")
    receiver.answer = lambda _: (200, {}, f"{start}{TOKEN * 100_000}".encode())
    secret = {"ref": world.secret("DEPLOY", TOKEN), "username": "p1"}

    job, output = ran(world, http(receiver.url, headers={"Authorization": secret}))

    assert job["state"] == "succeeded" and len(output) < LONGEST_ANSWER_SHOWN + 200
    assert output.endswith("left out]\nHTTP 200\n")
    assert TOKEN[:7] not in output and login not in output


def test_the_address_policy_and_the_trusted_authorities_apply(world, receiver):
    stranger = Receiver(trustme.CA()).start()
    try:
        assert "TLS failed" in ran(world, http(stranger.url))[0]["error"]
    finally:
        stranger.stop()
    world.restart(egress_allow="")

    job, _ = ran(world, http(receiver.url))

    assert "address not allowed" in job["error"] and "TOCSIN_EGRESS_ALLOW" in job["error"]
    assert receiver.attempts == stranger.attempts == []


def test_it_goes_through_the_proxy(world, receiver, tmp_path):
    with running_proxy(tmp_path / "proxy") as proxy:
        world.restart(proxy_url=proxy.url)

        assert ran(world, http(receiver.url))[0]["state"] == "succeeded"
        assert proxy.requests() == [f"CONNECT 127.0.0.1:{receiver.port}"]


def test_a_timeout_or_a_cancel_ends_a_request_that_hangs(world, receiver):
    released = threading.Event()

    def hang(received):
        if received.path == "/cancel":
            world.post(f"/jobs/{cancelled}/cancel", expect=200)
        released.wait(60)
        return 200

    receiver.answer = hang
    slow = world.start_job(http(receiver.url, timeout="200ms"))
    cancelled = world.start_job(http(f"{receiver.url}/cancel"))
    world.run_jobs()
    released.set()

    assert [world.job(one)["state"] for one in (slow, cancelled)] == ["timed_out", "cancelled"]


def test_the_secret_of_a_header_is_a_job_secret(world, receiver):
    action = http(receiver.url, headers={"X-Key": {"ref": "TOCSIN_SECRET_DEPLOY"}})

    assert [use.purpose for use in secrets_in(JOB_ACTIONS.load(action))] == [Purpose.JOB]
    assert "TOCSIN_SECRET_DEPLOY is not set" in ran(world, action)[0]["error"]
    assert receiver.attempts == []


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({"url": "https://{{ name }}/"}, "never its host"),
        ({"url": "https://ops.example{{ name }}"}, "never its host"),
        ({"url": "https://ops.example:{{ name }}/"}, "never its host"),
        ({"url": "{{ name }}"}, "never its host"),
        ({"url": "https://p1:password@ops.example/"}, "secret header"),
        ({"headers": {"X-Key": {"ref": "TOCSIN_SECRET_{{ name }}"}}}, "cannot fill a secret"),
        ({"method": "GET", "body": "text"}, "no body"),
        ({"env": {"A": "b"}}, "Unknown field"),
    ],
)
def test_a_bad_step_is_refused(fields, problem):
    with pytest.raises(ValidationError, match=problem):
        StepField().deserialize({"name": "call", **http("https://ops.example/"), **fields})


def test_a_parameter_stays_one_part_of_the_url_and_one_text_of_the_body():
    written = http("https://ops.example/{{ name }}?q={{ name }}", body='{"a": "{{ name }}"}')
    value = 'a/b?c&d", "e": "#'

    action = StepField().deserialize({"name": "call", **written}).action_with({"name": value})

    encoded = "a%2Fb%3Fc%26d%22%2C%20%22e%22%3A%20%22%23"
    assert action.url == f"https://ops.example/{encoded}?q={encoded}"
    assert json.loads(action.body) == {"a": value}
