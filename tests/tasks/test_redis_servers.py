"""Real workers on the kinds of Redis that companies run, and through what happens to them."""

import json
from urllib.parse import quote

import pytest
import requests
import trustme

from tests.support.actions import shell
from tests.support.redis_nodes import PRIMARY_NAME, running_node, running_sentinel
from tests.support.waiting import eventually, free_port, is_listening

WORKER = "worker --queue jobs --queue sweeps --queue deliveries --pool threads --concurrency 4"
PASSWORD = "p@ss/word;,1"


def wait_until_redis_carries_a_job(world, worker):
    """No worker polls for jobs, so this takes a wake-up, which the jobs sweep sends."""
    job = world.start_job(shell("true"))

    def has_run():
        world.advance("1s")
        return world.job(job)["state"] == "succeeded"

    worker.wait_until(has_run)


def start_worker_and_beat(start_role, url):
    start_role("beat", url, sweep_interval="1s")
    return start_role(WORKER, url, sweep_interval="1s")


def queues_in_flower(start_role, url):
    port = free_port()
    flower = start_role(f"flower --port {port}", url)
    flower.wait_until(lambda: is_listening(port))

    def read(what):
        login = ("admin", "password")
        answer = requests.get(f"http://127.0.0.1:{port}/api/{what}", auth=login, timeout=60)
        assert answer.ok, flower.log
        return answer

    flower.wait_until(lambda: read("workers?refresh=1").json())
    assert PASSWORD not in read("workers").text + flower.log
    return {queue["name"] for queue in read("queues/length").json()["active_queues"]}


def test_a_worker_outlives_a_replica_and_a_full_redis(world, start_role, receiver, ops, hook):
    with running_node() as node, running_node() as other:
        worker = start_worker_and_beat(start_role, f"valkey://{node.address}/2")
        wait_until_redis_carries_a_job(world, worker)

        node.follow(other)
        worker.wait_until(lambda: "read only replica" in worker.log)
        hook.fire("OnAReplica")
        worker.wait_until(lambda: ("fired", "OnAReplica") in receiver.news())

        with node.full():
            node.promote()
            worker.wait_until(lambda: "maxmemory" in worker.log)
            hook.fire("WhileFull")
            worker.wait_until(lambda: ("fired", "WhileFull") in receiver.news())

        wait_until_redis_carries_a_job(world, worker)
        assert "Traceback" not in worker.log and "Deprecation" not in worker.log


def test_sentinel_with_tls_and_passwords_leads_to_the_new_primary(
    world, start_role, authority, ca_bundle
):
    certificate = authority.issue_cert("127.0.0.1")
    tls = ("tls-replication yes", f"tls-ca-cert-file {ca_bundle}")
    login = f'sentinel auth-pass {PRIMARY_NAME} "{PASSWORD}"'
    with (
        running_node(*tls, certificate=certificate, password=PASSWORD) as first,
        running_node(*tls, certificate=certificate, password=PASSWORD) as second,
    ):
        second.follow(first)
        second.wait_until_in_step()
        with running_sentinel(
            first, *tls, login, certificate=certificate, password="s"
        ) as sentinel:
            hosts = f"{sentinel.address},127.0.0.1:{free_port()}"
            url = f"rediss+sentinel://:{quote(PASSWORD, safe='')}@{hosts}/{PRIMARY_NAME}/3"
            url += "?sentinel_password=s"
            worker = start_worker_and_beat(start_role, url)
            wait_until_redis_carries_a_job(world, worker)
            assert list(first.admin.info("keyspace")) == ["db3"]

            first.child.kill()
            eventually(lambda: second.admin.info("replication")["role"] == "master")

            wait_until_redis_carries_a_job(world, worker)
            assert "jobs" in queues_in_flower(start_role, url)
            assert PASSWORD not in worker.log


def test_rediss_trusts_the_ca_bundle(world, start_role, authority):
    with running_node(certificate=authority.issue_cert("127.0.0.1")) as node:
        url = f"rediss://{node.address}"
        wait_until_redis_carries_a_job(world, start_worker_and_beat(start_role, url))
        assert "jobs" in queues_in_flower(start_role, url)


@pytest.mark.parametrize("flaw", ["unknown authority", "another name"])
def test_rediss_refuses_a_certificate_that_it_cannot_verify(start_role, authority, flaw):
    certificate = {
        "unknown authority": trustme.CA().issue_cert("127.0.0.1"),
        "another name": authority.issue_cert("cache.example"),
    }[flaw]
    with running_node(certificate=certificate) as node:
        beat = start_role("beat", f"rediss://{node.address}", sweep_interval="250ms")

        beat.wait_until(lambda: "certificate verify failed" in beat.log or node.admin.dbsize())

        assert node.admin.dbsize() == 0
        assert json.loads(beat.log)["level"] == "warning"


@pytest.mark.parametrize(
    ("role", "database"), [("worker", 0), ("beat", 1), ("serve", 0), ("flower", 0), ("up", 0)]
)
def test_cluster_mode_is_refused_at_the_start(start_role, tmp_path, role, database):
    options = {
        "serve": f"--port {free_port()}",
        "flower": f"--port {free_port()}",
        "up": f"--port {free_port()} --data-dir {tmp_path}/data",
    }
    with running_node("cluster-enabled yes", f"cluster-port {free_port()}") as node:
        node.admin.execute_command("CLUSTER", "ADDSLOTSRANGE", 0, 16383)
        refused = start_role(
            f"{role} {options.get(role, '')}", f"redis://{node.address}/{database}"
        )

        assert refused.exit_code() != 0
    assert "cluster mode" in refused.log and "TOCSIN_REDIS_URL" in refused.log
    assert "Traceback" not in refused.log
