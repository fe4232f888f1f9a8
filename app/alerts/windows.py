"""Configuring maintenance windows."""

from datetime import datetime
from typing import TypedDict

from app.access.roles import Actor
from app.alerts.window_planning import plan, unplanned, withdraw
from app.base.errors import Invalid
from app.domain.config import kinds
from app.domain.config.snapshot import Config
from app.domain.policies.silence_request import missing_confirmation
from app.domain.policies.window import Window
from app.resources.service import Resource
from app.store.runtime import UnitOfWork


class WindowDetails(TypedDict):
    starts_at: datetime | None
    ends_at: datetime | None


class Windows(Resource[Window]):
    kind = kinds.WINDOW

    def validate(self, item: Window) -> None:
        if problem := missing_confirmation(item.matchers, item.confirm):
            raise Invalid("confirm", problem)

    def saved(self, work: UnitOfWork, item: Window) -> None:
        now = work.now()
        withdraw(work, item, now)
        if item.enabled:
            plan(work, item, unplanned(item, None, now))

    def removing(self, work: UnitOfWork, config: Config, item: Window) -> None:
        withdraw(work, item, work.now())

    def details(
        self, work: UnitOfWork, actor: Actor, config: Config, item: Window
    ) -> WindowDetails:
        """The occurrence in progress, or else the next."""
        coming = next(item.occurrences(work.now()), None) if item.enabled else None
        starts_at, ends_at = coming or (None, None)
        return {"starts_at": starts_at, "ends_at": ends_at}


windows = Windows()
