from datetime import UTC, datetime

import pytest
import requests

from tests.support.senders import running_alertmanager
from tests.support.waiting import free_port


@pytest.fixture
def alertmanager(tmp_path, world):
    with running_alertmanager(tmp_path / "am", None) as url:
        world.set_clock(datetime.now(UTC))
        yield url


def silence(url, world, *matchers, starts="0", ends="2h", **more):
    body = {
        "matchers": [{"isRegex": False, **matcher} for matcher in matchers],
        "startsAt": world.at(starts).isoformat(),
        "endsAt": world.at(ends).isoformat(),
        "createdBy": "p1",
        "comment": "Moving disks.",
        **more,
    }
    return requests.post(f"{url}/api/v2/silences", json=body, timeout=60).json()["silenceID"]


def test_open_silences_are_copied_and_then_kept_up_to_date(cli, world, alertmanager):
    team = {"name": "team", "value": "db|web", "isRegex": True}
    env = {"name": "env", "value": "dev", "isEqual": False}
    active = silence(alertmanager, world, team, env)
    pending = silence(alertmanager, world, {"name": "job", "value": "a"}, starts="1h")
    hook = world.source(kind="prometheus")

    def outcome(**labels):
        return hook.outcomes([{"labels": {"alertname": "A", **labels}}])[0]

    assert "2 copied, 0 unchanged, 0 ended" in cli("silences import", alertmanager)
    assert "0 copied, 2 unchanged, 0 ended" in cli("silences import", alertmanager)
    assert outcome(team="db") == "silenced"
    assert {outcome(team="db", env="dev"), outcome(team="dbx"), outcome(job="a")} == {"recorded"}
    [later] = world.items("/silences?state=scheduled")
    assert later["comment"] == f"p1: Moving disks. (Alertmanager's silence {pending})"
    assert datetime.fromisoformat(later["starts_at"]) <= world.at("1h")

    requests.delete(f"{alertmanager}/api/v2/silence/{active}", timeout=60)
    silence(
        alertmanager, world, {"name": "job", "value": "a"}, starts="1h", ends="9000h", id=pending
    )
    output = cli("silences import", alertmanager)
    assert "1 copied, 0 unchanged, 1 ended" in output and "ends in 365 days" in output
    assert outcome(team="web") == "recorded"
    [later] = world.items("/silences?state=scheduled")
    assert datetime.fromisoformat(later["expires_at"]) > world.at("365d")


def test_a_wrong_address_is_explained_without_its_password(cli):
    output = cli("silences import", f"http://p1:hidden@127.0.0.1:{free_port()}", code=3)
    assert "Cannot reach Alertmanager" in output and "hidden" not in output
    assert "answered 404" in cli("silences import", cli.environment["TOCSIN_URL"] + "/x", code=1)
