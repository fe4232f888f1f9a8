"""Configuring inhibitions."""

from sqlalchemy import delete, select

from app.alerts.tables import alerts
from app.config import kinds
from app.config.service import Resource
from app.config.snapshot import Config
from app.db import upsert
from app.events.model import FIRING, event_from
from app.inhibitions.model import Inhibition, InhibitionSet
from app.inhibitions.tables import inhibitors
from app.runtime import Work

ALERTS_READ_AT_ONCE = 2000


class Inhibitions(Resource[Inhibition]):
    kind = kinds.INHIBITION

    def check_itself(self, item: Inhibition) -> None:
        item.check_itself()

    def saved(self, work: Work, item: Inhibition) -> None:
        """It is often written during the outage, so alerts that already fire must count."""
        _forget(work, item)
        alone = InhibitionSet([item])
        firing = select(alerts.c.id, alerts.c.body).where(alerts.c.state == FIRING)
        page, after = firing.order_by(alerts.c.id).limit(ALERTS_READ_AT_ONCE), 0
        while item.enabled and (rows := work.execute(page.where(alerts.c.id > after)).all()):
            held = [
                {"token": token, "alert_id": row.id, "inhibition": item.name}
                for row in rows
                for token in alone.tokens_held_by(event_from(row.body))
            ]
            upsert(work, inhibitors, held)
            after = rows[-1].id

    def removing(self, work: Work, config: Config, item: Inhibition) -> None:
        _forget(work, item)


def _forget(work: Work, inhibition: Inhibition) -> None:
    work.execute(delete(inhibitors).where(inhibitors.c.inhibition == inhibition.name))


inhibitions = Inhibitions()
