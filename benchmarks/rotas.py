"""Batch beside 500 people and 100 rotas, each with an escalation for one service."""

from benchmarks.products.tocsin import running_tocsin
from benchmarks.workloads import batch_rate

PEOPLE, ROTAS = 500, 100
_TEAM_SIZE = PEOPLE // ROTAS


def on_call_config(service_prefix):
    """The benchmark's alerts have the services `service-0` to `service-199`."""
    contacts = [{"channel": "ops", "to": "push"}, {"channel": "ops", "to": "call", "after": "1h"}]
    people = [{"name": f"p{number}", "contacts": contacts} for number in range(PEOPLE)]
    rotas, escalations = [], []
    for number in range(ROTAS):
        name, team = f"rota-{number}", [f"p{number * _TEAM_SIZE + n}" for n in range(_TEAM_SIZE)]
        layer = {"people": team, "starts": "2024-01-01T09:00", "shift": "7d"}
        rotas.append({"name": name, "timezone": "Europe/Paris", "layers": [layer]})
        when = f"event.labels.service == '{service_prefix}{number}' && event.severity == 'critical'"
        steps = [{"after": "0s", "rotas": [name]}, {"after": "2h", "people": team[:1]}]
        escalations.append({"name": name, "when": when, "steps": steps})
    return {"people": people, "rotas": rotas, "escalations": escalations}


def batch_with_rotas(folder):
    """Batch sends nothing. In the second figure, one alert in eight pages someone."""
    figures = {}
    for prefix, what in (("other-", "no alert pages"), ("service-", "one alert in 8 pages")):
        (folder / prefix).mkdir()
        with running_tocsin(folder / prefix, None) as product:
            product.instance.post("/config/apply", {"config": on_call_config(prefix)})
            figures[f"batch with 500 people and 100 rotas, {what}, alerts/s"] = batch_rate(product)
    return figures
