"""Checks Tocsin's promises against what the senders, the receivers and the jobs themselves saw."""

from collections import Counter, defaultdict

from tests.faults.scenario import HOLD_SECONDS, role_of

_RECORDED = """
    SELECT event.id, (coalesce(event.body, anchor.body) -> 'labels' ->> 'number')::int
    FROM events AS event LEFT JOIN events AS anchor ON anchor.id = event.anchor_id
    WHERE event.source = 'prod'
"""
# A notice is dropped once its approval is settled, the spare channel comes and goes, and the brief
# one may give up on anything but a firing alert. A page is dropped if its alert ends.
_QUEUED = """
    SELECT id FROM deliveries WHERE kind <> 'approval'
        AND channel NOT IN ('spare', 'brief', 'phone') AND (state <> 'pending' OR id <= %(until)s)
"""
_STILL_FIRING = """
    SELECT message.id FROM deliveries AS message JOIN alerts ON alerts.id = message.alert_id
    WHERE kind = 'fired' AND channel <> 'spare' AND alerts.resolved_at IS NULL
        AND (message.state <> 'pending' OR message.id <= %(until)s)
"""

# A fault can keep any message back, so a page is late if the outbox itself made it wait too long.
_HELD_PAGES = f"""
    SELECT page.id, last_attempt_at < held_until AS is_early,
        greatest(held_until, queued_at) > fired_at + interval '{HOLD_SECONDS} seconds' AS is_late
    FROM deliveries AS page JOIN alerts ON alerts.id = page.alert_id WHERE held_until IS NOT NULL
"""


def broken_promises(scenario, witness, sql, last_delivery):
    """By promise, the cases that break it. Empty if all is well."""
    queued = {row.id for row in sql(_QUEUED, until=last_delivery)}
    still_firing = {row.id for row in sql(_STILL_FIRING, until=last_delivery)}
    arrivals = list(witness.arrivals)
    arrived = {one.id for one in arrivals}
    recorded = dict(sql(_RECORDED))
    runs = [line.split() for line in scenario.runs.read_text().splitlines()]
    held = sql(_HELD_PAGES)
    findings = {
        "not on record": [
            event for event, number in scenario.receipts.items() if recorded.get(event) != number
        ],
        "lost": [*_never_heard(scenario, arrivals), *queued - arrived],
        "given up while firing": sorted(still_firing - arrived),
        "held past its bound": [page.id for page in held if page.is_late],
        "paged while held": [page.id for page in held if page.is_early],
        "out of order": _fired_after_resolved(arrivals),
        "repeated under another id": _with_several_ids(arrivals),
        "ran twice": [job for job, count in Counter(job for _, job in runs).items() if count > 1],
        "ran without approval": [
            job for role, job in runs if role == "gated" and int(job) not in scenario.approved
        ],
        "over its cap": [
            role for role, count in spending(witness, sql).items() if count > scenario.caps[role]
        ],
    }
    return {promise: cases for promise, cases in findings.items() if cases}


def spending(witness, sql):
    """How often each capped rule acted."""
    jobs = dict(sql("SELECT rule, count(*) FROM jobs WHERE rule <> 'held' GROUP BY rule"))
    told = {one.number for one in witness.arrivals if one.channel == "limited"}
    # An alarm that no one was reached goes to every channel. It has no number.
    return {**jobs, "limited": len(told - {None})}


def _never_heard(scenario, arrivals):
    heard = {(one.channel, one.event, one.number) for one in arrivals}
    for number in scenario.fired:
        events = ["fired", "resolved"] if number in scenario.resolved else ["fired"]
        channels = (
            ["all", "grouped", "routed"] if role_of(number) == "routed" else ["all", "grouped"]
        )
        owed = {(channel, event, number) for channel in channels for event in events}
        if role_of(number) == "held" and number not in scenario.resolved:
            owed.add(("phone", "fired", number))
        yield from owed - heard


def _fired_after_resolved(arrivals):
    """Even a repeat would mislead the receiver, unless its request repeats the resolve too."""
    ended, late = set(), {}
    for one in arrivals:
        alert = (one.channel, one.alert_id)
        if one.event == "resolved":
            ended.add(alert)
            late.pop((alert, one.request), None)
        elif one.event == "fired" and alert in ended:
            late[alert, one.request] = one
    return list(late.values())


def _with_several_ids(arrivals):
    ids = defaultdict(set)
    for one in arrivals:
        if one.number is not None and one.event != "approval":
            ids[one.channel, one.event, one.number].add(one.id)
    return [message for message, seen in ids.items() if len(seen) > 1]
