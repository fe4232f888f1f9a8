"""The server takes a small post without Flask, and a sender must not be able to tell."""

import asyncio
import json
from types import SimpleNamespace

import pytest
from prometheus_client import REGISTRY
from structlog.testing import capture_logs

from api.small_posts import LARGEST_SIZE
from app.base.errors import NotFound
from app.pipeline import committer
from tocsin.gateway import Gateway

ALERT = b'{"name": "DiskFull"}'


class Exchange:
    """One request, as Granian hands it over."""

    def __init__(self, world, path, body=ALERT, method="POST", **headers):
        self._body = body
        scope = SimpleNamespace(
            method=method,
            path=path,
            query_string="",
            server="127.0.0.1:80",
            client="127.0.0.1:5000",
            http_version="1.1",
            scheme="http",
            headers={"content-length": str(len(body)), **headers},
        )
        asyncio.run(Gateway(world.app).__rsgi__(scope, self))

    async def __aiter__(self):
        yield self._body

    def response_bytes(self, status, headers, body):
        self.status, self.headers, self.json = status, dict(headers), body and json.loads(body)


@pytest.fixture
def hook(world):
    source = world.source()
    world.runtime.current_config()
    return source


def counted(status):
    labels = {"method": "POST", "url_rule": "/hook/<token>", "status": str(status)}
    return REGISTRY.get_sample_value("tocsin_http_request_duration_seconds_count", labels) or 0


@pytest.mark.parametrize("padding", [0, LARGEST_SIZE])
def test_it_is_answered_counted_and_logged_as_a_large_one_is(world, hook, padding):
    before = counted(200)

    with capture_logs() as lines:
        answer = Exchange(world, hook.path, ALERT + b" " * padding)
        [event] = world.items("/events")

    assert (answer.status, answer.headers["Content-Type"]) == (200, "application/json")
    assert answer.json == {"events": [{"id": event["id"], "outcome": event["outcome"]}]}
    assert counted(200) == before + 1
    request = {"request_id": answer.headers["X-Request-Id"], "event_ids": [event["id"]]}
    assert [request] in [line.get("requests") for line in lines]


def test_it_needs_no_flask(world, hook, monkeypatch):
    monkeypatch.setattr(world.app, "wsgi_app", None)
    bearer = f"Bearer {hook.path.removeprefix('/hook/')}"

    assert Exchange(world, f"{hook.path}/", method="PUT").status == 200
    assert Exchange(world, "/hook", authorization=bearer).status == 200


@pytest.mark.parametrize(
    ("method", "suffix", "status"),
    [("DELETE", "", 405), ("OPTIONS", "", 200), ("POST", "/elsewhere", 404)],
)
def test_only_a_hooks_own_routes_store_anything(world, hook, method, suffix, status):
    assert Exchange(world, hook.path + suffix, method=method).status == status
    assert world.items("/events") == []


@pytest.mark.parametrize(("suffix", "body"), [("", b"{"), ("/api/v2/alerts", ALERT)])
def test_a_refusal_is_recorded_once(world, hook, suffix, body):
    assert Exchange(world, hook.path + suffix, body).status == 400
    assert [event["name"] for event in world.items("/events")] == ["Refused post"]


def test_a_source_that_another_process_has_deleted_takes_nothing(world, hook):
    outdated = world.runtime.configs.cached
    world.delete("/sources/prod")
    world.runtime.configs.cached = outdated

    assert Exchange(world, hook.path).status == 404
    assert world.items("/events") == []


def test_a_fault_of_tocsins_own_is_answered_with_503(world, hook, monkeypatch):
    def fail(*_args, **_kwargs):
        raise NotFound("No channel has this name.")

    monkeypatch.setattr(committer, "process", fail)
    before = counted(503)

    answer = Exchange(world, hook.path)

    assert (answer.status, answer.headers["Retry-After"]) == (503, "2")
    assert counted(503) == before + 1


def test_so_is_a_commit_that_takes_too_long(world, hook, monkeypatch):
    monkeypatch.setattr(committer, "COMMIT_TIMEOUT_SECONDS", 0.01)
    monkeypatch.setattr(committer.Committer, "_queue", lambda *_: None)

    answer = Exchange(world, hook.path)

    assert (answer.status, "overloaded" in answer.json["message"]) == (503, True)
