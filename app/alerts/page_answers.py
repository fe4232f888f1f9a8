"""What a paged person can do without signing in: by the link in their message, or in a call."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from sqlalchemy import select, update

from app.access.roles import Actor
from app.alerts.acknowledging import acknowledge_each
from app.alerts.episode_silences import is_going_on, present_episodes, silence_episodes
from app.base.errors import NotFound
from app.domain.alerts.model import is_acknowledged
from app.domain.alerts.subject import subject_of
from app.domain.channels.page_links import LINK_LASTS, page_id_in
from app.domain.config.snapshot import Config
from app.domain.events.model import event_from
from app.domain.events.severity import RANK
from app.store.db import NOW, AnyRow
from app.store.runtime import Runtime, UnitOfWork, transactional
from app.store.tables.outbox import pages

_UNKNOWN_LINK = "This link has expired, or is not valid. A link works for 24 hours."


class LinkExpired(NotFound):
    """It was a good link."""


class Standing(StrEnum):
    """In the order in which alerts are listed."""

    WAITING = "waiting"
    SILENCED = "silenced"
    ACKNOWLEDGED = "acknowledged"
    RESOLVED = "resolved"


@dataclass(frozen=True)
class PagedAlert:
    id: int
    name: str
    subject: str
    severity: str
    summary: str
    standing: Standing
    is_flapping: bool
    acknowledged_by: str | None
    silenced_until: datetime | None


@dataclass(frozen=True)
class PageView:
    person: str
    alerts: Sequence[PagedAlert]
    has_acknowledged: bool
    has_silenced: bool
    now: datetime

    def having(self, *standings: Standing) -> list[PagedAlert]:
        return [alert for alert in self.alerts if alert.standing in standings]

    @property
    def to_acknowledge(self) -> list[PagedAlert]:
        return [] if self.has_acknowledged else self.having(Standing.WAITING, Standing.SILENCED)

    @property
    def to_silence(self) -> list[PagedAlert]:
        return [] if self.has_silenced else self.having(Standing.WAITING)


def page_of_link(runtime: Runtime, token: str) -> int:
    """The id that the other functions take. A caller must prove its right to a page first."""
    page_id = page_id_in(token, runtime.keyring)
    if page_id is None:
        raise NotFound(_UNKNOWN_LINK)
    return page_id


@transactional
def read_page(work: UnitOfWork, page_id: int) -> PageView:
    page = _find(work, page_id)
    config, now = work.config(), work.now()
    alerts = [_present(row, config, now) for row in present_episodes(work, page.alert_ids)]
    alerts.sort(key=lambda alert: (list(Standing).index(alert.standing), -RANK[alert.severity]))
    return PageView(
        person=page.person,
        alerts=alerts,
        has_acknowledged=page.acknowledged_at is not None,
        has_silenced=page.silenced_at is not None,
        now=now,
    )


def acknowledge_page(runtime: Runtime, page_id: int, how: str) -> int:
    """Returns how many alerts it acknowledged. `how` becomes the acknowledgement's note."""
    page = read_page(runtime, page_id)
    ids = [alert.id for alert in page.to_acknowledge]
    count = acknowledge_each(runtime, _actor(page.person), ids, how)
    # Last, so that an interrupted request can be repeated.
    unused = update(pages).where(pages.c.id == page_id, pages.c.acknowledged_at.is_(None))
    runtime.run(lambda work: work.execute(unused.values(acknowledged_at=NOW)))
    return count


@transactional
def silence_page(work: UnitOfWork, page_id: int) -> int:
    """Returns how many alerts it silenced."""
    page = _find(work, page_id)
    if page.silenced_at is not None:
        return 0
    count = silence_episodes(work, _actor(page.person), page.alert_ids)
    if count:
        work.execute(update(pages).where(pages.c.id == page_id).values(silenced_at=NOW))
    return count


def _actor(person: str) -> Actor:
    return Actor(person, "responder")


def _find(work: UnitOfWork, page_id: int) -> AnyRow:
    page = work.execute(select(pages).where(pages.c.id == page_id)).first()
    if page is None or page.person not in work.config().stored_of("person"):
        raise NotFound(_UNKNOWN_LINK)
    if work.now() - page.created_at >= LINK_LASTS:
        raise LinkExpired("This link has expired. A link works for 24 hours.")
    return page


def _present(row: AnyRow, config: Config, now: datetime) -> PagedAlert:
    event = event_from(row.body)
    silence = config.silence_for(event, now, row.id, row.flap_id)
    if not is_going_on(row):
        standing = Standing.RESOLVED
    elif is_acknowledged(row.acknowledged_at, now):
        standing = Standing.ACKNOWLEDGED
    else:
        standing = Standing.SILENCED if silence else Standing.WAITING
    return PagedAlert(
        id=row.id,
        name=row.name,
        subject=subject_of(event),
        severity=row.severity,
        summary=event.summary,
        standing=standing,
        is_flapping=row.latest_flap_id is not None,
        acknowledged_by=row.acknowledged_by,
        silenced_until=silence.expires_at if silence else None,
    )
