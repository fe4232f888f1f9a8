"""A client of Alertmanager's API, on Tocsin or on a real Alertmanager."""

import json
from urllib.parse import urlencode


class AlertmanagerApi:
    def __init__(self, client, token=None):
        self._client = client
        self._headers = {
            "Authorization": f"Bearer {token or client.token}",
            "Content-Type": "application/json",
        }

    def call(self, method, path, body=None, expect=200):
        data = b"" if body is None else json.dumps(body).encode()
        status, answer = self._client.send(method, f"/api/v2{path}", data, self._headers)
        assert status == expect, (status, answer)
        return answer

    def get(self, path, expect=200, **query):
        return self.call("GET", f"{path}?{urlencode(query, doseq=True)}", expect=expect)

    def fire(self, *label_sets, expect=200, **fields):
        alerts = [{"labels": labels, **fields} for labels in label_sets]
        return self.call("POST", "/alerts", alerts, expect)

    def names(self, **query):
        return sorted(one["labels"].get("alertname", "") for one in self.get("/alerts", **query))

    def silence(self, starts_at, ends_at, *matchers, expect=200, **more):
        """Each matcher is a label, an operator and a value. Returns the id, or else the error."""
        silence = {
            "matchers": [
                {"name": name, "value": value, "isRegex": "~" in op, "isEqual": op[0] == "="}
                for name, op, value in matchers
            ],
            "startsAt": starts_at.isoformat(),
            "endsAt": ends_at.isoformat(),
            "createdBy": "p1",
            "comment": "planned work",
        }
        return self.save({**silence, **more}, expect)

    def save(self, silence, expect=200):
        answer = self.call("POST", "/silences", silence, expect)
        return answer["silenceID"] if expect == 200 else answer
