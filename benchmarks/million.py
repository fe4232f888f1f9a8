"""Console pages, API lists and Batch, with 1,000,000 events stored."""

from statistics import median

import requests

from benchmarks.alerts import batches
from benchmarks.driver import post_all
from benchmarks.products.tocsin import running_tocsin
from benchmarks.receiver import running_receiver
from benchmarks.rules import rule
from benchmarks.workloads import ALERTS, batch_rate, milliseconds_to_get
from tests.support.visitor import csrf_of
from tests.support.waiting import eventually

FIRED = 300_000
RESOLVED = 200_000
REPEATS_OF_THE_REST = 5
PAGES = """
    / /?period=24h /alerts /alerts?severity=critical /alerts?severity=info
    /alerts?host=node-7.example.com /alerts?match=absent /alerts?by=none /alerts?source=absent
    /alerts?show=quiet /alerts?show=history /alerts?show=history&match=absent
    /alerts/1 /alerts/299999 /api/v1/status
    /events /events?outcome=silenced /events?outcome=duplicate /events?source=absent /events/1
    /events/999999 /silences /approvals /jobs /sources /checks /monitors /drift /rules
    /rules/rule-0 /channels /channels/ops /routing /audit /users
    /api/v1/alerts /api/v1/alerts?state=firing /api/v1/alerts?severity=critical&state=resolved
    /api/v1/alerts?name=absent /api/v1/events?match=absent /events?match=absent
    /api/v1/events /api/v1/events?cursor=500000 /api/v1/events?outcome=stale /api/v1/deliveries
    /api/v1/deliveries?state=abandoned /api/v1/deliveries?state=pending
    /api/v1/silences /api/v1/rules /api/v1/channels
"""


def with_a_million(folder):
    with (
        running_receiver(folder / "nginx") as receiver,
        running_tocsin(folder, receiver) as product,
    ):
        instance = product.instance
        store_a_million(product)
        eventually(lambda: not instance.get("/deliveries?state=pending&limit=1")["items"], 600)
        silence = instance.silence(**{"labels.team": "team-3"})
        session = signed_in(instance)
        figures = {
            f"`{path}`, ms": milliseconds_to_get(session, instance.url + path)
            for path in PAGES.split()
        }
        # From here on it is set up as it is for Batch.
        instance.delete(f"/silences/{silence['id']}")
        instance.patch("/channels/ops", {"min_severity": None})
        for number in range(20):
            instance.patch(f"/rules/{rule(number, 'shadow')['name']}", {"mode": "shadow"})
        rates = [batch_rate(product, FIRED + run * ALERTS) for run in range(3)]
        return {**figures, "batch with 1,000,000 events stored, alerts/s": median(rates)}


def store_a_million(product):
    """It leaves 100,000 alerts open."""
    every = batches(FIRED, 100)
    ending, lasting = every[: RESOLVED // 100], every[RESOLVED // 100 :]
    post_all(product.url, map(product.body, every), 4)
    post_all(product.url, (product.body(batch, "resolved") for batch in ending), 4)
    post_all(product.url, [product.body(batch) for batch in lasting] * REPEATS_OF_THE_REST, 4)
    assert product.taken() >= 1_000_000


def signed_in(instance):
    session = requests.Session()
    session.trust_env = False
    session.headers["Authorization"] = f"Bearer {instance.token}"
    link = instance.post("/users/1/link")["link"]
    session.post(link, csrf_of(session.get(link).text)).raise_for_status()
    return session
