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


MARKUP = (
    "@everyone @here <!channel> <@U123> <at>Ops</at> *bold* _it_ `code` ||hidden|| \\* # [x](y)"
    " <https://evil.example|Runbook> &amp; \x1b[31m\u202e\r\nBcc: evil@example.com"
    " =?utf-8?q?a=0ABcc:_evil@example.com?="
)


def awkward_alert(filler, size=12_000):
    """Markup in every field, followed by far more than any service takes."""
    text = MARKUP + filler * size
    return {
        "name": text,
        "host": text,
        "summary": text,
        "severity": "critical",
        "url": "https://prometheus.example/graph?g0.expr=a|b>(1)&" + "&" * 700,
        "labels": {f"{number}{text}": text for number in range(14)},
        "annotations": {"description": "more " + text, "runbook_url": "javascript:alert(1)"},
    }
