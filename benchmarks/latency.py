"""From a post to its message's arrival, at 20 posts a second."""

import socket
import time
from statistics import quantiles

import requests

from benchmarks.receiver import running_receiver

POSTS = 220
WARM_UP = 20
SECONDS_APART = 0.05

_JSON = {"Content-Type": "application/json"}


def latency(start, folder, *, beside_hanging=False):
    with (
        running_receiver(folder / "nginx") as receiver,
        start(folder, receiver) as product,
        # It takes connections, and never answers.
        socket.create_server(("127.0.0.1", 0), backlog=1024) as hole,
    ):
        if beside_hanging:
            url = f"http://127.0.0.1:{hole.getsockname()[1]}"
            product.instance.post("/channels", {"name": "hanging", "kind": "webhook", "url": url})
        posted = _post_steadily(product)
        receiver.wait_for(POSTS)
        waits = [arrival - post for post, arrival in zip(posted, receiver.arrivals(), strict=False)]
    percentiles = quantiles(waits[WARM_UP:], n=100)
    name = "post to receipt beside a hanging channel" if beside_hanging else "post to receipt"
    return {f"{name}, p{rank}, ms": 1000 * percentiles[rank - 1] for rank in (50, 99)}


def _post_steadily(product):
    session, began, posted = requests.Session(), time.time(), []
    session.trust_env = False
    for number in range(POSTS):
        body = product.body([number])
        time.sleep(max(began + number * SECONDS_APART - time.time(), 0))
        posted.append(time.time())
        session.post(product.url, body, headers=_JSON, timeout=60).raise_for_status()
    return posted
