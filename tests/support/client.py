"""Talking to Tocsin's API, whether it runs in this process or another."""

import json
import threading
from urllib.parse import urlencode, urlsplit

import requests


class Client:
    token = None

    def send(self, method, path, body, headers):
        """Returns the status and the parsed answer."""
        raise NotImplementedError

    def call(self, method, path, body=None, *, token=None, expect=None):
        headers = {"Authorization": f"Bearer {token or self.token}"}
        data = b"" if body is None else json.dumps(body).encode()
        status, answer = self.send(method, f"/api/v1{path}", data, headers)
        assert status == expect if expect else status < 300, (status, answer)
        return answer

    def get(self, path, **options):
        return self.call("GET", path, **options)

    def post(self, path, body=None, **options):
        return self.call("POST", path, body, **options)

    def patch(self, path, body, **options):
        return self.call("PATCH", path, body, **options)

    def delete(self, path, **options):
        return self.call("DELETE", path, **options)

    def items(self, path):
        """The first thousand, oldest first."""
        return self.get(f"{path}{'&' if '?' in path else '?'}limit=1000")["items"][::-1]

    def count(self, path):
        return self.get(f"{path}{'&' if '?' in path else '?'}count=true&limit=1")["total"]

    def source(self, name="prod", kind="generic", **more):
        return Hook(self, self.post("/sources", {"name": name, "kind": kind, **more}))

    def channel(self, receiver, name="ops", **more):
        spec = {"name": name, "kind": "webhook", "url": f"{receiver.url}/{name}", **more}
        return self.post("/channels", spec)

    def rule(self, name="route", when="true", channels=("ops",), expect=201, **more):
        action = {"kind": "notify", "channels": channels}
        spec = {"name": name, "when": when, "action": action, **more}
        return self.post("/rules", spec, expect=expect)

    def job_rule(self, action, name="fix", when="event.source == 'prod'", expect=201, **more):
        spec = {"name": name, "when": when, "action": action, **more}
        return self.post("/rules", spec, expect=expect)

    def start_job(self, action, **more):
        return self.post("/jobs", {"action": action, **more})["id"]

    def job(self, job_id):
        return self.get(f"/jobs/{job_id}")

    def job_output(self, job_id):
        return self.get(f"/jobs/{job_id}/output")["text"]

    def job_states(self):
        return [job["state"] for job in self.items("/jobs")]

    def pending_approval(self):
        [approval] = self.items("/approvals?state=pending")
        return approval

    def visit(self, link, decision=None, **fields):
        """Open an approval link, or press one of its buttons. Returns the status and the page."""
        if decision is None:
            return self.send("GET", urlsplit(link).path, b"", {})
        form = urlencode({"decision": decision, **fields}).encode()
        headers = {"Content-Type": "application/x-www-form-urlencoded"}
        return self.send("POST", urlsplit(link).path, form, headers)

    def link_to(self, approval_id):
        return self.get(f"/approvals/{approval_id}/link")["url"]

    def silence(self, duration="1h", **equal):
        matchers = [{"field": field, "op": "=", "value": value} for field, value in equal.items()]
        return self.post("/silences", {"matchers": matchers, "for": duration})

    def store_secret(self, name, value, **options):
        reference = f"TOCSIN_SECRET_{name}"
        self.call("PUT", f"/secrets/{reference}", {"value": value}, **options)
        return reference

    def token_for(self, role):
        return self.post("/tokens", {"name": role, "role": role})["token"]


class HttpClient(Client):
    def __init__(self, url):
        self.url = url
        self._sessions = threading.local()

    def send(self, method, path, body, headers):
        if not hasattr(self._sessions, "session"):
            self._sessions.session = requests.Session()
            self._sessions.session.trust_env = False
        response = self._sessions.session.request(
            method, self.url + path, data=body, headers=headers, timeout=60
        )
        is_json = response.content and "json" in response.headers["Content-Type"]
        return response.status_code, response.json() if is_json else response.text

    def is_ready(self):
        try:
            return self.send("GET", "/readyz", b"", {})[0] == 200
        except requests.ConnectionError:
            return False


class Hook:
    def __init__(self, client, source):
        self.client = client
        self.path = source["hook_path"]
        self.signing_secret = source["signing_secret"]

    def raw(self, body, headers=None, suffix=""):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        return self.client.send("POST", self.path + suffix, data, headers or {})

    def receipts(self, body):
        status, answer = self.raw(body)
        assert status == 200, answer
        return answer["events"]

    def outcomes(self, body):
        return [receipt["outcome"] for receipt in self.receipts(body)]

    def send(self, body):
        """Post one alert, and return its stored event."""
        [receipt] = self.receipts(body)
        return self.client.get(f"/events/{receipt['id']}")

    def fire(self, name="DiskFull", **fields):
        return self.send({"name": name, **fields})

    def resolve(self, name="DiskFull", **fields):
        return self.fire(name, status="resolved", **fields)
