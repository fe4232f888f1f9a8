"""A finding is one thing that is right or wrong with the installation or its configuration."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from app.domain.config.snapshot import Config
from app.store.managed_items import ItemId
from app.store.runtime import UnitOfWork

OK, WARNING, PROBLEM = "ok", "warning", "problem"

CONFIGURATION = "configuration"


@dataclass(frozen=True)
class Finding:
    subject: str
    state: str
    detail: str
    remedy: str | None = None
    # The item to change, if it is about one.
    kind: str | None = None
    name: str | None = None
    # Another item that can be changed instead. Its page shows the finding too.
    other_item: ItemId | None = None
    # The secret to store, if that would put it right.
    secret: str | None = None

    @property
    def sentence(self) -> str:
        return f"{self.detail} {self.remedy}" if self.remedy else self.detail

    def is_about(self, item: ItemId) -> bool:
        return item in ((self.kind, self.name), self.other_item)


def warning(
    kind: str, name: str, detail: str, remedy: str | None = None, other_item: ItemId | None = None
) -> Finding:
    """About an item that is valid, but probably does not do what was meant."""
    return Finding(CONFIGURATION, WARNING, detail, remedy, kind, name, other_item)


@dataclass(frozen=True)
class Setup:
    """A configuration to look over. It need not have been saved."""

    config: Config
    now: datetime
    # None when files are checked without a server.
    work: UnitOfWork | None = None
    # If it is given, findings about other items are not needed.
    only: Collection[ItemId] | None = None
    # It is part of a configuration, so each item can be judged only by itself.
    is_partial: bool = False

    @property
    def public_url(self) -> str:
        return self.work.runtime.settings.public_url if self.work else ""

    def includes(self, kind: str, name: str) -> bool:
        return self.only is None or (kind, name) in self.only

    def enabled_items(self, of_kind: str | None = None) -> Iterator[tuple[str, str, Any]]:
        """The kind, name and value of each item whose findings are needed."""
        for kind, name, item in self.config.every_item():
            is_wanted = of_kind in (None, kind) and self.includes(kind, name)
            if is_wanted and getattr(item, "enabled", None) is not False:
                yield kind, name, item
