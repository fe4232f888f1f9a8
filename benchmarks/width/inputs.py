"""What a company with that many teams would send and configure. Everything grows with the teams."""

import json
from datetime import UTC, datetime, timedelta
from random import Random

PEOPLE_A_TEAM = 5
ROUTES_A_TEAM = 10
# Every twentieth alert has a runbook.
FIXABLE = "KubePodCrashLooping"
_OTHER_NAMES = [
    f"{subject}{trouble}"
    for subject in ("KubeDeployment", "KubeJob", "KubeVolume", "Node", "Postgres", "Ingress")
    for trouble in ("Stuck", "NotReady", "FillingUp", "ErrorsHigh", "Throttled", "Down")
]
_SERVICES = ("checkout", "search-indexer", "db", "payments-gateway-eu", "cache", "mailer")
_WORDS = (
    "disk",
    "räumen",
    "队列",
    "timeout",
    "5xx",
    "/var/lib",
    '"quoted"',
    "réplica",
    "🔥",
    "сбой",
)
_ZONES = ("Europe/Paris", "America/New_York", "Asia/Kolkata", "Australia/Lord_Howe")
_SHIFTS = ("7d", "1d", "12h")
_WEEKDAYS = ["mon", "tue", "wed", "thu", "fri"]
_STARTED = datetime.now(UTC)


def alert(number, teams):
    chance = Random(number)

    def text(most_words):
        return " ".join(chance.choices(_WORDS, k=chance.randint(1, most_words)))

    # A few teams have most of the alerts.
    team, service = int(teams * chance.random() ** 2), chance.choice(_SERVICES)
    labels = {
        "alertname": chance.choice(_OTHER_NAMES) if number % 20 else FIXABLE,
        "severity": chance.choices(("info", "warning", "critical"), (2, 5, 1))[0],
        "team": f"team-{team}",
        "namespace": f"{service}-{team}",
        "pod": f"{service}-{chance.getrandbits(40):x}-{number}",
        "cluster": chance.choice(("zürich", "東京", "us-east-1")),
        "instance": f"10.{team}.{chance.randrange(8)}.{chance.randrange(250)}:8080",
        **{f"label_app_kubernetes_io_{n}": text(4) for n in range(int(15 * chance.random() ** 3))},
    }
    return {
        "labels": labels,
        "annotations": {"summary": text(8), "description": text(60)},
        "startsAt": _STARTED.isoformat(),
    }


def webhook_body(numbers, teams, status="firing"):
    alerts = [{**alert(number, teams), "status": status} for number in numbers]
    return json.dumps({"version": "4", "status": status, "alerts": alerts}).encode()


def silence(number):
    """As `amtool` posts it. It covers the info alerts of some of one team's pods."""
    values = {
        "team": f"team-{number // 2}",
        "severity": "info",
        "pod": f"{_SERVICES[number % 6]}.*",
    }
    return {
        "matchers": [
            {"name": name, "value": value, "isRegex": name == "pod"}
            for name, value in values.items()
        ],
        "startsAt": _STARTED.isoformat(),
        "endsAt": (_STARTED + timedelta(days=1)).isoformat(),
        "createdBy": "p1",
        "comment": "Déploiement en cours",
    }


def configuration(teams):
    """It needs the channel `ops`."""
    numbers = range(teams)
    return {
        "people": [_person(number) for number in range(teams * PEOPLE_A_TEAM)],
        "rotas": [_rota(team) for team in numbers],
        "escalations": [_escalation(team) for team in numbers],
        "runbooks": [_runbook(team) for team in numbers],
        "rules": [rule for team in numbers for rule in _rules(team)],
    }


def _person(number):
    contacts = [
        {"channel": "ops", "to": f"push-{number}"},
        {"channel": "ops", "to": f"call-{number}", "after": "1h"},
    ]
    return {"name": f"p{number}", "timezone": _ZONES[number % 4], "contacts": contacts}


def _rota(team):
    people = [f"p{team * PEOPLE_A_TEAM + n}" for n in range(PEOPLE_A_TEAM)]
    layer = {"people": people, "starts": "2024-01-01T09:00", "shift": _SHIFTS[team % 3]}
    office_hours = [{"days": _WEEKDAYS, "from": "09:00", "until": "17:30"}]
    by_day = {**layer, "people": people[::-1], "shift": "1d", "during": office_hours}
    layers = [layer] if team % 2 else [layer, by_day]
    return {"name": f"team-{team}", "timezone": _ZONES[team % 4], "layers": layers}


def _escalation(team):
    return {
        "name": f"team-{team}",
        "when": f"event.labels.team == 'team-{team}' && event.severity == 'critical'",
        "steps": [{"after": "0s", "rotas": [f"team-{team}"]}, {"after": "2h", "people": ["p0"]}],
    }


def _runbook(team):
    """Half of the teams' runs wait for an approval, and the others for the alert's end."""
    command = {"kind": "shell", "argv": ["echo", "{{ pod }}"]}
    look = {"name": "look", **command, "when": "event.severity == 'critical'", "attach": True}
    fix = {"name": "fix", **command, "require_approval": True}
    check = {"name": "check", "kind": "wait", "until": "resolved", "timeout": "1h"}
    return {
        "name": f"restart-{team}",
        "params": {"pod": {"from": "labels.pod", "pattern": "[a-z0-9-]+"}},
        "steps": [look, fix, check] if team % 2 else [look, check],
    }


def _rules(team):
    is_theirs = f"event.labels.team == 'team-{team}'"
    notify = {"kind": "notify", "channels": ["ops"]}
    run = {"kind": "runbook", "runbook": f"restart-{team}"}
    can_be_fixed = f"{is_theirs} && event.name == '{FIXABLE}'"
    return [
        {"name": f"notify-{team}", "when": is_theirs, "action": notify},
        {"name": f"restart-{team}", "when": can_be_fixed, "action": run, "daily_cap": 1000},
    ]


def alertmanager_file(teams):
    """Each team has a route, with routes for its services below it."""
    receivers, routes = [{"name": "default"}], []
    for team in range(teams):
        hook = {"url": f"https://hooks.example.com/team-{team}"}
        chat = {"api_url": f"https://chat.example.com/{team}", "channel": f"#équipe-{team}"}
        receivers += [
            {"name": f"hook-{team}", "webhook_configs": [hook]},
            {"name": f"chat-{team}", "slack_configs": [chat]},
        ]
        below = [
            {
                "matchers": [f'namespace=~"{_SERVICES[n % 6]}-{n}.*"', 'severity!="info"'],
                "receiver": f"hook-{team}",
                "group_wait": f"{10 * (n % 3)}s",
                "continue": n % 4 == 0,
            }
            for n in range(ROUTES_A_TEAM - 1)
        ]
        matchers = [f'team="team-{team}"']
        routes.append({"matchers": matchers, "receiver": f"chat-{team}", "routes": below})
    root = {"receiver": "default", "group_by": ["alertname", "namespace"], "routes": routes}
    return {"route": root, "receivers": receivers}
