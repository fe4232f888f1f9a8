"""The alerts that every product is sent: 8 labels and 2 annotations each."""

import json
from datetime import UTC, datetime

NAMES = 50
TEAMS = 20
SERVICES = 200
SEVERITIES = ("warning", "warning", "critical", "info")

_STARTED = datetime.now(UTC).isoformat()
_NEVER = "0001-01-01T00:00:00Z"


def make_alert(number):
    instance = f"node-{number}.example.com:9100"
    return {
        "labels": {
            "alertname": f"Condition{number % NAMES}",
            "instance": instance,
            "severity": SEVERITIES[number % len(SEVERITIES)],
            "job": "node",
            "env": "prod" if number % 3 else "staging",
            "team": f"team-{number // 7 % TEAMS}",
            "service": f"service-{number // 3 % SERVICES}",
            "region": f"region-{number % 5}",
        },
        "annotations": {
            "summary": f"Usage on {instance} is above its threshold",
            "description": f"Usage has been at {80 + number % 20}% for more than five minutes.",
        },
        "startsAt": _STARTED,
        "generatorURL": "http://prometheus.example.com:9090/graph?g0.expr=usage",
    }


def webhook_body(numbers, status="firing"):
    """As Alertmanager would pass them on."""
    alerts = [
        {**make_alert(number), "status": status, "fingerprint": f"{number:016x}", "endsAt": _NEVER}
        for number in numbers
    ]
    return json.dumps({"version": "4", "status": status, "alerts": alerts}).encode()


def batches(count, size, first=0):
    return [range(start, start + size) for start in range(first, first + count, size)]
