"""Bodies in the senders' shapes."""

from pathlib import Path

INPUTS = Path(__file__).parents[1] / "inputs"


def sample(name):
    return (INPUTS / name).read_bytes()


def alert(name="DiskFull", status="firing", starts=None, ends=None, **labels):
    return {
        "status": status,
        "labels": {"alertname": name, **labels},
        "annotations": {},
        "startsAt": starts and starts.isoformat(),
        "endsAt": ends.isoformat() if ends else "0001-01-01T00:00:00Z",
    }


def group(*alerts):
    return {"version": "4", "status": "firing", "alerts": list(alerts)}
