"""`tocsin up --demo`: a made-up shop, simulated through the real API.

It runs as one of the supervisor's children, and talks to nothing but this machine.
"""

import random
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import requests

from app.config_files.reading import parse_documents
from app.config_files.shapes import file_shape
from tocsin.local.folder import write_private
from tocsin.remote.api import Api

SECONDS_BETWEEN_SCENES = 5
# Two hours. After that the receiver still answers, but nothing more is posted.
SCENES = 1440

_SCENARIO = Path(__file__).with_name("demo.yaml")
_STORM = [f"checkout-{number:02}" for number in range(1, 25)]
_EVERYDAY = [
    ("HighLatency", "api-2", "warning", "p99 latency is 1.8 s, above 1 s for 10 minutes"),
    ("QueueBacklog", "worker-1", "warning", "4,200 orders are waiting to be processed"),
    ("CacheStale", "cache-1", "info", "The catalogue cache is 20 minutes old"),
]


class _Receiver(BaseHTTPRequestHandler):
    """Takes every message, except at /broken. Its /flaky fails now and then."""

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        is_down = self.path == "/broken" or (self.path == "/flaky" and random.random() < 0.15)
        self.send_response(503 if is_down else 200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def do_GET(self) -> None:
        self.do_POST()

    def log_message(self, *_: Any) -> None:
        pass


class _Shop:
    def __init__(self, api: Api, receiver_url: str) -> None:
        self._api = api
        self._sender = requests.Session()
        self._sender.trust_env = False
        assert api.local is not None
        write_private(
            Path(api.local.secrets_dir) / "TOCSIN_SECRET_DEMO_CHAT", f"{receiver_url}/chat".encode()
        )
        text = _SCENARIO.read_text().replace("RECEIVER", receiver_url)
        [scenario] = parse_documents(text, file_shape())
        api.post("/config/apply", {"config": scenario.value, "origin": "demo.yaml"})
        self._hook = api.url + api.get("/sources/prod")["hook_path"]
        self._ping = api.url + api.get("/heartbeats/order-export")["ping_path"]

    def open(self) -> None:
        contacts = [
            {"channel": "push", "to": "shop-p1"},
            {"channel": "sms", "to": "+15550101", "after": "5m"},
        ]
        self._api.call("PUT", "/people/p1/contacts", json={"contacts": contacts})
        self._api.post("/rotas/shop/overrides", {"person": "p1", "for": "4h", "comment": "A swap"})
        staging = [{"field": "labels.env", "value": "staging"}]
        self._api.post(
            "/silences", {"matchers": staging, "for": "4h", "comment": "Rebuilding staging"}
        )
        self._post("DiskFull", ["staging-db"], "critical", "/var is 99% full", env="staging")
        self._post("PodCrashLooping", _STORM, "warning", "It restarted 6 times in 10 minutes")
        self._post("NodeDown", ["node-7"], "critical", "It has not answered for 3 minutes")
        self._post("KubeletUnreachable", ["node-7"], "warning", "Its kubelet does not answer")
        self._post("DiskFull", ["db-1"], "critical", "/var/lib/postgresql is 94% full", team="db")
        [lag] = self._post("ReplicaLag", ["db-2"], "warning", "It is 40 s behind", team="db")
        self._api.post(
            f"/alerts/{lag['id']}/acknowledge", {"note": "It is catching up after the backup."}
        )
        self._api.post("/schedules/tidy-uploads/run")

    def play(self, scene: int) -> None:
        name, host, severity, summary = _EVERYDAY[scene % len(_EVERYDAY)]
        status = "resolved" if scene % 7 == 3 else "firing"
        self._post(name, [host], severity, summary, status)
        # The storm passes, and comes back every ten minutes.
        if scene % 120 in (24, 119):
            status = "resolved" if scene % 120 == 24 else "firing"
            self._post(
                "PodCrashLooping", _STORM, "warning", "It restarted 6 times in 10 minutes", status
            )
        self._sender.get(self._ping, timeout=30)

    def _post(
        self,
        name: str,
        hosts: list[str],
        severity: str,
        summary: str,
        status: str = "firing",
        **more: str,
    ) -> Any:
        labels = {"alertname": name, "severity": severity, "env": "prod", "team": "shop", **more}
        notes = {"summary": summary, "runbook_url": f"https://wiki.example.com/runbooks/{name}"}
        alerts = [
            {"status": status, "labels": {**labels, "host": host}, "annotations": notes}
            for host in hosts
        ]
        return self._sender.post(self._hook, json={"alerts": alerts}, timeout=30).json()["events"]


def main(folder: Path) -> None:
    receiver = ThreadingHTTPServer(("127.0.0.1", 0), _Receiver)
    serving = threading.Thread(target=receiver.serve_forever, daemon=True)
    serving.start()
    api = Api(folder)
    shop = _Shop(api, f"http://127.0.0.1:{receiver.server_port}")
    if not api.get("/events", source="prod", limit=1)["items"]:
        shop.open()
    for scene in range(SCENES):
        shop.play(scene)
        time.sleep(SECONDS_BETWEEN_SCENES)
    serving.join()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
