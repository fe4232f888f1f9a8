"""Each feature, at a given size. A function sets the scene, and returns the work to be timed."""

import json
from contextlib import ExitStack
from functools import partial
from random import Random

from app.config_files.loading import ConfigFiles
from app.config_files.writing import to_yaml
from app.maintenance.backups import write_backup
from benchmarks.rules import rule
from tests.support import mail
from tests.support.services import SERVICES
from tests.support.visitor import Visitor

# They last as long as the process, which measures one feature.
_SERVERS = ExitStack()
_WORDS = ["disk", "räumen", "队列", "timeout", "5xx", "/var/lib", '"quoted"', "réplica", "🔥"]


def _labels(number):
    """Unlike the other rows' alerts, these vary in size and are not ASCII."""
    chance = Random(number)
    notes = {f"note{n}": " ".join(chance.choices(_WORDS, k=4)) for n in range(chance.randrange(12))}
    return {"alertname": f"Name{number % 10}", "host": f"host-{number}", **notes}


def _generic(number):
    labels = _labels(number)
    return {
        "name": labels["alertname"],
        "host": labels["host"],
        "labels": labels,
        "severity": "page",
    }


def _in_a_group(size):
    return [{"alerts": [{"labels": _labels(n)} for n in range(size)]}]


def _one_by_one(body_of):
    """These senders post one alert at a time, so they get a tenth as many."""
    return lambda size: [body_of(number) for number in range(size // 10)]


_POSTS = {
    "generic": lambda size: [[_generic(n) for n in range(size)]],
    "alertmanager": _in_a_group,
    "grafana": _in_a_group,
    "prometheus": lambda size: [[{"labels": _labels(n)} for n in range(size)]],
    "log": lambda size: [[{"message": f"ALERT: {n}", **_labels(n)} for n in range(size)]],
    "healthchecks": _one_by_one(lambda n: {"name": f"job {n}", "code": str(n), "status": "down"}),
    "uptime-kuma": _one_by_one(
        lambda n: {"heartbeat": {"status": 0}, "monitor": {"id": n, "name": f"site {n}"}}
    ),
}


def hook(kind, world, receiver, size):
    source = world.source(kind=kind)
    bodies = [json.dumps(body).encode() for body in _POSTS[kind](size)]
    return lambda: [source.receipts(body) for body in bodies]


def _fire(world, size, **source):
    world.source(**source).receipts([_generic(number) for number in range(size)])


def _repeating(step, world, table, condition):
    def until_none_is_left():
        for _ in range(100_000):
            if not world.sql(f"SELECT FROM {table} WHERE {condition} LIMIT 1"):
                return
            step()
        raise RuntimeError(f"{table} still has rows where {condition}")

    return until_none_is_left


def channel(service, world, receiver, size):
    """A pager is sent each alert by itself, at its own pace, so it gets a hundredth as many."""
    service(world, receiver).add_channel()
    return _delivering(world, size if world.get("/channels/ops")["group_by"] else size // 100)


def webhook_channel(world, receiver, size):
    world.channel(receiver)
    return _delivering(world, size)


def email_channel(world, receiver, size):
    mailbox = _SERVERS.enter_context(mail.running_mail_server(receiver.authority))
    mail.add_channel(world, mailbox.port)
    return _delivering(world, size)


def _delivering(world, count):
    _fire(world, count)

    def step():
        world.advance("1m")
        world.deliver()

    return _repeating(step, world, "deliveries", "finished_at IS NULL")


def starting_a_silence(world, receiver, size):
    _fire(world, size)
    return partial(world.silence, severity="critical")


def _sweep(name, world, table, condition):
    return _repeating(partial(world.sweep, name), world, table, condition)


def ending_a_silence(world, receiver, size):
    world.channel(receiver)
    world.silence("1m", severity="critical")
    _fire(world, size)
    world.advance("2m")
    return _sweep("review", world, "alerts", "owed_at IS NOT NULL")


def ending_an_inhibition(world, receiver, size):
    sides = {"while_firing": "event.source == 'cause'", "inhibit": "event.source == 'prod'"}
    world.post("/inhibitions", {"name": "all", **sides})
    cause = world.source("cause")
    cause.fire()
    _fire(world, size)
    cause.resolve()
    return _sweep("review", world, "alerts", "inhibited_by IS NOT NULL")


def expiry(world, receiver, size):
    _fire(world, size, resolve_after="1m")
    world.advance("5m")
    return _sweep("expiry", world, "alerts", "resolved_at IS NULL")


def escalation(world, receiver, size):
    world.channel(receiver, min_severity=None)
    world.post("/escalations", {"name": "all", "steps": [{"after": "1m", "channels": ["ops"]}]})
    _fire(world, size)
    world.advance("5m")
    return _sweep("escalation", world, "alerts", "escalate_at IS NOT NULL")


def pruning(world, receiver, size):
    expiry(world, receiver, size)()
    world.advance("100d")
    return _sweep("retention", world, "alerts", "true")


def backtest(world, receiver, size):
    world.channel(receiver, min_severity=None)
    _fire(world, size)
    return partial(world.post, "/config/backtest", {"config": _rules(20), "since": "1h"})


def backup(world, receiver, size):
    _fire(world, size)
    target = (world.settings["secrets_dir"].parent / "backup.zip").open("wb")
    return lambda: world.runtime.run(lambda work: write_backup(work, target, {}))


def _rules(count):
    action = {"kind": "notify", "channels": ["ops"]}
    return {"rules": [{**rule(number, "live"), "action": action} for number in range(count)]}


def applying_rules(world, receiver, size):
    world.channel(receiver)
    return partial(world.post, "/config/apply", {"config": _rules(size // 10)})


def editing_one_of_many_rules(world, receiver, size):
    applying_rules(world, receiver, size)()
    return partial(world.patch, "/rules/rule-1", {"cooldown": "5m"})


def explaining_under_many_rules(world, receiver, size):
    applying_rules(world, receiver, size)()
    event, viewer = world.source().send(_generic(1)), Visitor(world).signed_in_as("viewer")
    return partial(viewer.text, f"/events/{event['id']}")


def reading_yaml_rules(world, receiver, size):
    file = world.settings["secrets_dir"].parent / "rules.yaml"
    file.write_text(to_yaml(_rules(size // 10)))
    return partial(ConfigFiles, [file])


_BY_THEIR_OWN_NAMES = (
    *(webhook_channel, email_channel),
    *(starting_a_silence, ending_a_silence, ending_an_inhibition, expiry, escalation, pruning),
    *(backtest, backup, applying_rules, editing_one_of_many_rules, explaining_under_many_rules),
    reading_yaml_rules,
)
FEATURES = {
    **{f"{kind} hook": partial(hook, kind) for kind in _POSTS},
    **{f"{service.kind} channel": partial(channel, service) for service in SERVICES},
    **{scene.__name__.replace("_", " "): scene for scene in _BY_THEIR_OWN_NAMES},
}
