"""How long a new critical takes to reach a rate-limited channel that a storm has filled."""

import time
from contextlib import contextmanager

from tests.support.bodies import alert, group
from tests.support.instance import Instance
from tests.support.receiver import Receiver
from tests.support.services import PagerDuty, Slack
from tests.support.waiting import eventually

# Past the default group_wait, so that the storm is being sent when the critical comes.
HEAD_START_SECONDS = 11


def critical_through_storm(folder):
    infos = [[alert(f"Note{number}", severity="info") for number in range(5000)]]
    hosts = [{"severity": "critical", "host": f"node-{number}"} for number in range(1000)]
    criticals = [
        [alert("NodeDown", status, **host) for host in hosts] for status in ("firing", "resolved")
    ]
    return {
        "a critical behind 5,000 info alerts, to Slack, s": _wait(folder / "a", Slack, infos),
        "a critical behind 1,000 criticals and their resolves, to PagerDuty, s": _wait(
            folder / "b", PagerDuty, criticals
        ),
    }


def _wait(folder, kind, storm):
    with _with_channel(folder, kind) as (hook, receiver):
        for alerts in storm:
            hook.receipts(group(*alerts))
            time.sleep(HEAD_START_SECONDS / len(storm))
        began = time.monotonic()
        hook.receipts(group(alert("TheOne", severity="critical")))
        eventually(lambda: any(b"TheOne" in one.raw for one in receiver.accepted), 600, 0.005)
        return time.monotonic() - began


@contextmanager
def _with_channel(folder, kind):
    folder.mkdir()
    receiver = Receiver().start()
    instance = Instance(
        folder, egress_allow="127.0.0.1", secret_url=receiver.url, secret_key="a key"
    )
    try:
        instance.start()
        own = {
            Slack: {"url_ref": "TOCSIN_SECRET_URL"},
            PagerDuty: {"url": receiver.url, "routing_key_ref": "TOCSIN_SECRET_KEY"},
        }
        instance.post("/channels", {"name": "ops", "kind": kind.kind, **own[kind]})
        eventually(lambda: instance.get("/status")["sweeps"])
        yield instance.source(kind="alertmanager"), receiver
    finally:
        instance.stop()
        receiver.stop()
