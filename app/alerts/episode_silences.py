"""Silences the alerts of one message for an hour, and nothing that fires later."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from datetime import timedelta

from sqlalchemy import insert, select

from app.access import audit
from app.access.roles import Actor, Permission
from app.base.durations import format_duration
from app.domain.events.model import FIRING, event_from
from app.domain.policies.silence import Matcher
from app.store.alert_queries import WHOLE_ALERTS
from app.store.alert_search import has_id_in
from app.store.configuration import begin_change
from app.store.db import AnyRow
from app.store.flaps import FLAPPING_COLUMNS
from app.store.runtime import UnitOfWork
from app.store.tables.alerts import alerts
from app.store.tables.silences import silenced_alerts, silences
from app.store.threads import show_change

SILENCE_LASTS = timedelta(hours=1)
_MOST_IDS_IN_COMMENT = 5


def silence_episodes(work: UnitOfWork, actor: Actor, alert_ids: Sequence[int]) -> int:
    """Returns how many it silenced. It leaves out those that have ended or are silenced."""
    actor.require(Permission.RESPOND)
    config, now = begin_change(work, work.runtime.configs), work.now()
    by_source = defaultdict(list)
    for row in present_episodes(work, alert_ids):
        is_silenced = config.silence_for(event_from(row.body), now, row.id, row.flap_id)
        if is_going_on(row) and not is_silenced:
            by_source[row.source].append(row)
    for of_source in by_source.values():
        _add_silence(work, actor, of_source)
    silenced = [row.id for rows in by_source.values() for row in rows]
    show_change(work, config, silenced)
    return len(silenced)


def present_episodes(work: UnitOfWork, alert_ids: Sequence[int]) -> Sequence[AnyRow]:
    """The alerts. To a person, a flapping is one alert, so its latest flap stands for it."""
    latest_flap_id = FLAPPING_COLUMNS[0]
    found = work.execute(select(alerts.c.id, latest_flap_id).where(has_id_in(list(alert_ids))))
    ids = [row.latest_flap_id or row.id for row in found]
    query = WHOLE_ALERTS.add_columns(latest_flap_id).where(has_id_in(ids))
    return work.execute(query.order_by(alerts.c.id)).all()


def is_going_on(episode: AnyRow) -> bool:
    """For a row of `present_episodes`. It may be between two flaps."""
    return episode.state == FIRING or episode.latest_flap_id is not None


def _add_silence(work: UnitOfWork, actor: Actor, rows: Sequence[AnyRow]) -> None:
    now, ids = work.now(), [row.id for row in rows]
    matchers = [asdict(matcher) for matcher in _what_they_share(rows)]
    added = insert(silences).values(
        matchers=matchers,
        episodes={id_: row.key for row in rows for id_ in (row.id, row.flap_id) if id_},
        comment=_comment(ids),
        starts_at=now,
        expires_at=now + SILENCE_LASTS,
        created_by=actor.name,
        swallowed=0,
    )
    silence_id = work.execute(added.returning(silences.c.id)).scalar_one()
    covered = [{"silence_id": silence_id, "alert_id": alert_id} for alert_id in ids]
    work.execute(insert(silenced_alerts).values(covered))
    details = {"matchers": matchers, "alerts": ids, "for": format_duration(SILENCE_LASTS)}
    audit.record(work, actor, "alert.silence.create", silence_id, **details)


def _what_they_share(rows: Sequence[AnyRow]) -> list[Matcher]:
    return [
        Matcher(field=field, value=value)
        for field in ("name", "host", "source")
        if (value := getattr(rows[0], field)) and all(getattr(row, field) == value for row in rows)
    ]


def _comment(ids: Sequence[int]) -> str:
    named = ", ".join(map(str, ids[:_MOST_IDS_IN_COMMENT]))
    if more := len(ids[_MOST_IDS_IN_COMMENT:]):
        named += f" and {more:,} more"
    return f"From a message. It covers only {'alert' if len(ids) == 1 else 'alerts'} {named}."
