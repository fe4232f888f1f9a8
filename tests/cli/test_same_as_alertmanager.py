"""A real Alertmanager and Tocsin get the same generated configuration and the same alerts.

What may differ is listed in docs/importing.md. `--effort 10` tries ten times the seeds.
"""

import json
from datetime import UTC, datetime, timedelta
from random import Random

import requests

from tests.support.generated_routing import (
    RECEIVERS,
    random_inhibit_rule,
    random_labels,
    random_route,
)
from tests.support.importing import Moved
from tests.support.programs import DEBIAN_13
from tests.support.receiver import Receiver
from tests.support.senders import configured_alertmanager
from tests.support.waiting import eventually

SILENT_RECEIVER = RECEIVERS[-1]


def pytest_generate_tests(metafunc):
    metafunc.parametrize("seed", range(3 * metafunc.config.getoption("effort")))


def configuration(seed, url):
    luck = Random(seed)
    route = {**random_route(luck), "group_wait": "2s", "group_interval": "1s"}
    tell_siblings_apart(route)
    return {
        "route": route,
        "receivers": [
            {
                "name": name,
                "webhook_configs": [] if name == SILENT_RECEIVER else [{"url": f"{url}/{name}"}],
            }
            for name in RECEIVERS
        ],
        "inhibit_rules": [random_inhibit_rule(luck) for _ in range(3)],
    }


def tell_siblings_apart(route):
    """Alertmanager knows a group by its route's matchers, and mixes up two with the same ones."""
    for number, child in enumerate(route["routes"]):
        child.setdefault("matchers", []).append(f"unused != {number}")
        tell_siblings_apart(child)


def random_alerts(seed, now):
    luck = Random(seed)
    label_sets = {json.dumps(random_labels(luck)) for _ in range(40)}
    return [
        {
            "labels": json.loads(labels),
            "annotations": {"summary": luck.choice(["Full.", 'A "b"\n<c> é']), "runbook": "r"},
            "startsAt": now.isoformat(),
            "endsAt": (now + timedelta(hours=1)).isoformat(),
            "generatorURL": f"https://prometheus.example.com/{number}",
        }
        for number, labels in enumerate(sorted(label_sets))
    ]


def comparable(received):
    return json.dumps([received.path, {**received.body, "externalURL": "its own"}], sort_keys=True)


def told(receiver):
    """Each alert that was sent, with where and in which group, however the bodies were cut."""
    return {
        (one.path, json.dumps([one.body["groupKey"], alert], sort_keys=True))
        for one in list(receiver.accepted)
        for alert in one.body["alerts"]
    }


def wait_until_sent(url, receiver, resolved):
    """By Alertmanager's own account of who should get what. Returns its uninhibited alerts."""

    def sent(status):
        return {
            (one.body["receiver"], alert["fingerprint"])
            for one in list(receiver.accepted)
            for alert in one.body["alerts"]
            if alert["status"] == status
        }

    def due(alerts):
        pairs = {
            (to["name"], alert["fingerprint"]) for alert in alerts for to in alert["receivers"]
        }
        return {pair for pair in pairs if pair[0] != SILENT_RECEIVER}

    def uninhibited():
        return requests.get(f"{url}/api/v2/alerts?inhibited=false", timeout=60).json()

    eventually(lambda: due(uninhibited()) <= sent("firing") and due(resolved) <= sent("resolved"))
    return uninhibited()


def test_the_same_receivers_get_the_same_bodies(cli, world, receiver, tmp_path, request, seed):
    tocsin, theirs = Moved(cli, world, receiver), Receiver().start()
    request.addfinalizer(theirs.stop)
    config = configuration(seed, theirs.url)
    tocsin.load(json.dumps(config))

    with configured_alertmanager(tmp_path / "am", config, DEBIAN_13 if seed % 2 else None) as url:

        def post_to_both(alerts):
            requests.post(f"{url}/api/v2/alerts", json=alerts, timeout=60).raise_for_status()
            tocsin.post(alerts)
            for _ in range(2):
                tocsin.wait("3s")

        # Alertmanager does not wait for an alert that began longer ago than group_wait.
        start = datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=1)
        world.set_clock(start)
        alerts = random_alerts(seed, start)
        post_to_both(alerts)
        firing = wait_until_sent(url, theirs, [])
        eventually(lambda: len(theirs.accepted) >= len(receiver.accepted))
        assert sorted(map(comparable, receiver.accepted)) == sorted(
            map(comparable, theirs.accepted)
        )

        # This also frees the alerts that these inhibited.
        ending = sorted(firing, key=lambda alert: alert["fingerprint"])[::2]
        labels, end = [alert["labels"] for alert in ending], start + timedelta(seconds=1)
        post_to_both(
            [{**one, "endsAt": end.isoformat()} for one in alerts if one["labels"] in labels]
        )
        wait_until_sent(url, theirs, ending)
        eventually(lambda: len(told(theirs)) >= len(told(receiver)))
        assert told(receiver) == told(theirs)
        assert receiver.accepted
