"""The reports that Tocsin offers. To add one, define it and list it in `REPORTS`."""

from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Text, cast, func

from app.domain.alerts.model import Ending
from app.reports.statistics import pages
from app.reports.statistics.alert_figures import AlertFigures, Measure
from app.reports.statistics.model import ChartDefinition, Column, Definition
from app.store.db import NOW
from app.store.tables.alerts import alerts

_IS_OPEN = alerts.c.resolved_at.is_(None)
_IS_RESOLVED = alerts.c.ending.in_([Ending.RESOLVED, Ending.CLOSED])
_HAS_OWN_ACKNOWLEDGEMENT = alerts.c.first_acknowledged_at.is_not(None)
# One that was carried over from an earlier flap counts, but gives no time.
_WAS_ACKNOWLEDGED = _HAS_OWN_ACKNOWLEDGEMENT | alerts.c.acknowledged_at.is_not(None)
_WAS_FOR_A_CHANNEL = (cast(alerts.c.told, Text) != "{}") | alerts.c.paging.is_not(None)


def _seconds_until(moment: ColumnElement[datetime]) -> ColumnElement[float]:
    # A sender may report an end that is earlier than the arrival of its firing.
    return func.greatest(func.date_part("epoch", moment - alerts.c.fired_at), 0)


def _count(name: str, heading: str, description: str, *which: ColumnElement[bool]) -> Measure:
    aggregate: ColumnElement[Any] = func.count().filter(*which) if which else func.count()
    return Measure(Column(name, heading, description), aggregate)


def _time(name: str, heading: str, description: str, aggregate: ColumnElement[Any]) -> Measure:
    return Measure(Column(f"{name}_seconds", heading, description, "seconds"), aggregate)


def _median_and_p90(
    verb: str, moment: ColumnElement[datetime], which: ColumnElement[bool]
) -> list[Measure]:
    return [
        _time(
            f"{verb}_{name}",
            f"{verb.capitalize()}, {name}",
            f"{share} of the {verb}d alerts took at most this long, from their arrival.",
            func.percentile_cont(fraction).within_group(_seconds_until(moment)).filter(which),
        )
        for name, fraction, share in (("median", 0.5, "Half"), ("p90", 0.9, "Nine in ten"))
    ]


_ALERTS = _count("alerts", "Alerts", "Alerts that fired in the period. Repeats are not counted.")
_ACKNOWLEDGED = _count(
    "acknowledged", "Acknowledged", "Acknowledged at least once.", _WAS_ACKNOWLEDGED
)
_FLAPS = _count(
    "flaps", "Flaps", "Alerts that fired while flapping.", alerts.c.flap_id.is_not(None)
)
_TIME_FIRING = _time(
    "firing",
    "Time firing",
    "How long they fired in all. Open alerts count until now.",
    func.sum(_seconds_until(func.coalesce(alerts.c.resolved_at, NOW))),
)

_RESPONSE = AlertFigures(
    [
        _ALERTS,
        _ACKNOWLEDGED,
        *_median_and_p90("acknowledge", alerts.c.first_acknowledged_at, _HAS_OWN_ACKNOWLEDGEMENT),
        _count(
            "never_acknowledged",
            "Never acknowledged",
            "Ended with no acknowledgement. They are in no time to acknowledge.",
            ~_WAS_ACKNOWLEDGED & ~_IS_OPEN,
        ),
        _count(
            "waiting",
            "Waiting",
            "Open and not acknowledged yet. They are in no time to acknowledge.",
            ~_WAS_ACKNOWLEDGED & _IS_OPEN,
        ),
        _count("resolved", "Resolved", "Resolved by the sender, or closed by hand.", _IS_RESOLVED),
        *_median_and_p90("resolve", alerts.c.resolved_at, _IS_RESOLVED),
        _count(
            "lapsed",
            "Lapsed",
            "Expired or superseded: no resolve came, so they are in no time to resolve.",
            ~_IS_OPEN & ~_IS_RESOLVED,
        ),
        _count("open", "Still open", "Still firing. They are in no time to resolve.", _IS_OPEN),
        _time(
            "oldest_open",
            "Oldest open",
            "The age of the oldest alert that is still firing.",
            func.max(_seconds_until(NOW)).filter(_IS_OPEN),
        ),
    ]
)
_NOISE = AlertFigures(
    [
        _ALERTS,
        _count("routed", "Routed", "At least one channel was chosen.", _WAS_FOR_A_CHANNEL),
        _ACKNOWLEDGED,
        _FLAPS,
        _TIME_FIRING,
    ]
)
_FLAPPING = AlertFigures(
    [
        _FLAPS,
        Measure(
            Column("runs", "Runs", "How many separate times it was flapping."),
            func.count(alerts.c.flap_id.distinct()),
        ),
        _TIME_FIRING,
    ],
    counted=alerts.c.flap_id.is_not(None),
)
_IGNORED = AlertFigures(
    [
        _count(
            "unacknowledged",
            "Not acknowledged",
            "Alerts for which a channel was chosen, and which no one has acknowledged.",
            ~_WAS_ACKNOWLEDGED,
        ),
        _count("open", "Still open", "Of those, still firing.", ~_WAS_ACKNOWLEDGED & _IS_OPEN),
        _ACKNOWLEDGED,
    ],
    counted=_WAS_FOR_A_CHANNEL | _WAS_ACKNOWLEDGED,
    listed=~func.bool_or(_WAS_ACKNOWLEDGED),
)

REPORTS = {
    report.name: report
    for report in (
        Definition(
            name="response",
            title="Response times",
            description="How long alerts took to be acknowledged and to resolve.",
            columns=_RESPONSE.columns,
            usually_by=["name"],
            charts=[
                ChartDefinition(
                    "Time to acknowledge",
                    ["acknowledge_p90_seconds", "acknowledge_median_seconds"],
                    left_out=["never_acknowledged", "waiting"],
                ),
                ChartDefinition(
                    "Time to resolve",
                    ["resolve_p90_seconds", "resolve_median_seconds"],
                    left_out=["open", "lapsed"],
                ),
            ],
            read=_RESPONSE.read,
        ),
        Definition(
            name="noisiest",
            title="Noisiest",
            description="The alerts that fired most often.",
            columns=_NOISE.columns,
            usually_by=["name"],
            charts=[ChartDefinition("Alerts", ["alerts", "acknowledged"])],
            read=_NOISE.read,
        ),
        Definition(
            name="flapping",
            title="Flapping",
            description="The conditions that fired three times or more in 30 minutes.",
            columns=_FLAPPING.columns,
            usually_by=[],
            charts=[ChartDefinition("Flaps", ["flaps"])],
            read=_FLAPPING.read,
        ),
        Definition(
            name="unacknowledged",
            title="Never acknowledged",
            description="The alerts that go to a channel, and that no one ever acknowledges."
            " One acknowledgement takes a row off the list, but not out of the total.",
            columns=_IGNORED.columns,
            usually_by=["name"],
            charts=[ChartDefinition("Alerts that no one acknowledged", ["unacknowledged"])],
            read=_IGNORED.read,
        ),
        Definition(
            name="pages",
            title="Pages",
            description="How often each person was paged, and how often at night.",
            columns=pages.COLUMNS,
            usually_by=["person"],
            charts=[ChartDefinition("Pages", ["pages", "night_pages"])],
            read=pages.read_pages,
            counts_messages=True,
        ),
    )
}
