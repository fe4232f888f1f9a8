"""Configuring inhibitions."""

from sqlalchemy import delete

from app.domain.config import kinds
from app.domain.config.snapshot import Config
from app.domain.policies.inhibition import Inhibition, InhibitionSet
from app.resources.service import Resource
from app.store.alert_queries import each_firing
from app.store.db import upsert
from app.store.runtime import UnitOfWork
from app.store.tables.alerts import inhibitors


class Inhibitions(Resource[Inhibition]):
    kind = kinds.INHIBITION

    def validate(self, item: Inhibition) -> None:
        item.validate()

    def saved(self, work: UnitOfWork, item: Inhibition) -> None:
        """An inhibition is often added during an outage, so it applies to alerts already firing."""
        _delete_inhibitors(work, item)
        alone = InhibitionSet([item])
        rows = [
            {"token": key, "alert_id": alert_id, "inhibition": item.name}
            for alert_id, event in (each_firing(work) if item.enabled else ())
            for key in alone.keys_as_inhibitor(event)
        ]
        upsert(work, inhibitors, rows)

    def removing(self, work: UnitOfWork, config: Config, item: Inhibition) -> None:
        _delete_inhibitors(work, item)


def _delete_inhibitors(work: UnitOfWork, inhibition: Inhibition) -> None:
    work.execute(delete(inhibitors).where(inhibitors.c.inhibition == inhibition.name))


inhibitions = Inhibitions()
