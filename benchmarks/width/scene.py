"""A running Tocsin that holds those inputs, and has finished working on them."""

from contextlib import contextmanager

import yaml

from benchmarks.alerts import batches
from benchmarks.driver import post_all
from benchmarks.million import signed_in
from benchmarks.receiver import running_receiver
from benchmarks.width import inputs
from tests.support.instance import Instance
from tests.support.waiting import eventually

OPEN_ALERTS_A_TEAM = 200
ENDED_ALERTS_A_TEAM = 100
SILENCES_A_TEAM = 2


@contextmanager
def running_scene(folder, teams):
    """Yields the instance, and a session that is signed in to its console and its API."""
    with running_receiver(folder / "nginx") as receiver:
        settings = {"ca_bundle": receiver.ca_bundle, "egress_allow": "127.0.0.1"}
        instance = Instance(folder, jobs_per_hour=100_000, **settings).start()
        try:
            session = signed_in(instance)
            instance.channel(receiver, min_severity=None)
            _configure(instance, session, teams)
            _send_alerts(instance, teams)
            yield instance, session
        finally:
            instance.stop()


def _configure(instance, session, teams):
    config = inputs.configuration(teams)
    config["people"][0]["user"] = instance.items("/users")[0]["name"]
    files = {"tocsin.yaml": config, "alertmanager.yml": inputs.alertmanager_file(teams)}
    for name, content in files.items():
        (instance.folder / name).write_text(yaml.safe_dump(content, allow_unicode=True))
    instance.post("/config/apply", {"config": config})
    for number in range(teams * SILENCES_A_TEAM):
        url = f"{instance.url}/api/v2/silences"
        session.post(url, json=inputs.silence(number)).raise_for_status()


def _send_alerts(instance, teams):
    url = instance.url + instance.source(kind="alertmanager").path
    lasting = batches(teams * OPEN_ALERTS_A_TEAM, 100)
    ending = batches(teams * ENDED_ALERTS_A_TEAM, 100, first=teams * OPEN_ALERTS_A_TEAM)
    for numbers, status in ((ending, "firing"), (ending, "resolved"), (lasting, "firing")):
        post_all(url, (inputs.webhook_body(batch, teams, status) for batch in numbers), 1)
    eventually(lambda: not instance.count("/deliveries?state=pending"), 120)
    eventually(lambda: not instance.count("/jobs?state=queued"), 120)
