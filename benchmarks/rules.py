"""Rules and silences of mixed shapes, each aimed at its own slice of the alerts."""

SHAPES = (
    "event.name == 'Condition{n}' && event.severity == 'critical'",
    "event.labels.team == 'team-{n}' && event.labels.env != 'staging'",
    "event.host.matches('^node-{n}[0-9]{{2}}[.]')",
    "event.labels.service in ['service-{n}', 'service-{n}-canary'] && has(event.labels.region)",
    "event.summary.contains('node-{n}.') || event.name.startsWith('Legacy{n}')",
)
# No index can help with this one, so it runs for every alert.
FOR_EVERY_ALERT = "event.labels.env != 'prod' && size(event.host) < 20"


def rule(number, mode):
    when = SHAPES[number % len(SHAPES)].format(n=number) if number else FOR_EVERY_ALERT
    guardrails = {"cooldown": "1m", "daily_cap": 1000} if number % 4 == 3 else {}
    return {"name": f"rule-{number}", "when": when, "mode": mode, **guardrails}


def silence(number):
    matchers = (
        [("host", "=", f"node-{number}000.example.com")],
        [("labels.service", "=", f"retired-{number}"), ("severity", "=", "warning")],
        [("host", "=~", f"rack-{number}-.*"), ("labels.env", "!=", "dev")],
    )[number % 3]
    fields = [{"field": field, "op": op, "value": value} for field, op, value in matchers]
    return {"matchers": fields, "for": "1h"}
