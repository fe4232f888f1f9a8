from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from random import Random

import pytest
import requests

from tests.support.actions import shell
from tests.support.bodies import alert, group
from tests.support.programs import OLDEST_POSTGRESQL, OLDEST_REDIS
from tests.support.senders import running_alertmanager
from tests.support.servers import running_postgres, running_redis
from tests.support.waiting import eventually

SECRET = "the receiver's own key"


def test_a_real_alertmanager_fires_and_resolves_through_tocsin(new_instance, receiver, tmp_path):
    instance = new_instance(secret_ops=SECRET).start()
    instance.channel(receiver, secret_ref="TOCSIN_SECRET_OPS")
    hook = instance.source(kind="alertmanager")
    receiver.answer = lambda received: 200 if received.is_signed_with(SECRET) else 401
    disk = {"labels": {"alertname": "DiskFull", "instance": "db-1:9100", "severity": "page"}}
    webhook = {"url": instance.url + hook.path}

    with running_alertmanager(tmp_path / "am", webhook, group_interval="1s") as url:
        disk["startsAt"] = datetime.now(UTC).isoformat()
        requests.post(f"{url}/api/v2/alerts", json=[disk], timeout=30).raise_for_status()
        eventually(lambda: receiver.accepted)
        disk["endsAt"] = datetime.now(UTC).isoformat()
        requests.post(f"{url}/api/v2/alerts", json=[disk], timeout=30).raise_for_status()
        eventually(lambda: len(receiver.accepted) == 2)

    assert receiver.news() == [("fired", "DiskFull"), ("resolved", "DiskFull")]
    assert receiver.attempts == receiver.accepted
    sent = receiver.accepted[0].body["alert"]
    assert (sent["host"], sent["severity"]) == ("db-1", "critical")
    eventually(
        lambda: (
            'tocsin_delivery_attempts_total{outcome="delivered"} 2.0'
            in requests.get(f"{instance.url}/metrics", timeout=30).text
        )
    )
    assert [
        secret for secret in (SECRET, hook.path, instance.token) if secret in instance.output
    ] == []


def test_a_thousand_undelivered_alerts_survive_kill_9(new_instance, receiver):
    instance = new_instance().start()
    instance.channel(receiver)
    hook = instance.source(kind="alertmanager")
    receiver.stop()
    names = [f"Alert{n}" for n in range(1000)]
    for start in range(0, 1000, 100):
        hook.receipts(group(*map(alert, names[start : start + 100])))

    instance.kill_everything()
    receiver.start()
    instance.start()

    eventually(lambda: instance.count("/deliveries?state=delivered") == 1000, 120)
    assert sorted(receiver.news()) == sorted(("fired", name) for name in names)


def test_sixteen_racing_clients_cause_one_message_each(new_instance, receiver):
    instance = new_instance().start()
    instance.channel(receiver)
    hook = instance.source(kind="alertmanager")
    names = [f"Alert{n}" for n in range(200)]

    def race(seed):
        shuffled = Random(seed).sample(names, len(names))
        batches = [shuffled[start : start + 20] for start in range(0, 200, 20)]
        return [
            outcome for batch in batches for outcome in hook.outcomes(group(*map(alert, batch)))
        ]

    with ThreadPoolExecutor(16) as pool:
        outcomes = [outcome for client in pool.map(race, range(16)) for outcome in client]

    assert (outcomes.count("notified"), outcomes.count("duplicate")) == (200, 3000)
    eventually(lambda: instance.count("/deliveries?state=pending") == 0)
    assert sorted(receiver.news()) == sorted(("fired", name) for name in names)


@pytest.fixture
def oldest_servers():
    with running_postgres(OLDEST_POSTGRESQL) as postgres, running_redis(OLDEST_REDIS) as redis:
        yield postgres, redis


def test_the_operators_own_servers_with_redis_stopped(oldest_servers, new_instance, receiver):
    postgres, redis = oldest_servers
    instance = new_instance(database_url=postgres.url, redis_url=redis.url).start()
    instance.channel(receiver)
    hook = instance.source()
    assert not (instance.data / "postgres").exists()

    redis.stop()
    hook.fire("WhileStopped")
    eventually(lambda: receiver.news() == [("fired", "WhileStopped")])

    instance.stop()
    instance.start()
    hook.fire("StartedWithout")
    eventually(lambda: ("fired", "StartedWithout") in receiver.news())

    # Only a sweep announces this one, and no tick can reach a worker.
    silence = instance.silence(name="Held")
    hook.fire("Held")
    instance.delete(f"/silences/{silence['id']}")
    eventually(lambda: ("fired", "Held") in receiver.news(), 90)

    job = instance.start_job(shell("true"))
    redis.start()
    eventually(lambda: instance.job(job)["state"] == "succeeded", 90)
