"""A whole configuration as one document: a list of items under each section."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from marshmallow import ValidationError

from app.alerts.escalations import escalations
from app.alerts.inhibitions import inhibitions
from app.alerts.windows import windows
from app.base.errors import Invalid
from app.base.spelling import did_you_mean
from app.config_files.sections import section_of
from app.delivery.channels import channels
from app.domain.config.snapshot import Config
from app.intake.sources import netgroups, sources
from app.jobs.code_sources import projects, workspaces
from app.jobs.runbooks.service import runbooks
from app.jobs.schedules import schedules
from app.resources.references import check_references
from app.resources.service import Resource
from app.rotas.people import people
from app.rotas.service import rotas
from app.rules.service import rules
from app.store.managed_items import ItemId
from app.watch.checks.service import checks
from app.watch.heartbeats import heartbeats
from app.watch.monitors.service import monitor_settings

Document = dict[str, Any]

_RESOURCES: list[Resource[Any]] = [
    sources,
    netgroups,
    channels,
    people,
    rotas,
    rules,
    inhibitions,
    escalations,
    windows,
    checks,
    heartbeats,
    monitor_settings,
    workspaces,
    projects,
    schedules,
    runbooks,
]
SECTIONS = {section_of(resource.kind.name): resource for resource in _RESOURCES}


@dataclass(frozen=True)
class Entry:
    section: str
    position: int
    item: Any

    @property
    def resource(self) -> Resource[Any]:
        return SECTIONS[self.section]

    @property
    def id(self) -> ItemId:
        return self.resource.kind.name, self.item.name


class Problems:
    """Collects the errors of all entries, so that one run reports them all."""

    def __init__(self) -> None:
        self.messages: dict[str, Any] = {}

    @contextmanager
    def at(self, section: str, position: int) -> Iterator[None]:
        try:
            yield
        except ValidationError as error:
            self.messages.setdefault(section, {})[position] = error.messages
        except Invalid as error:
            self.messages.setdefault(section, {})[position] = {error.field: [error.problem]}

    def raise_any(self) -> None:
        if self.messages:
            raise ValidationError(self.messages)


def read_entries(document: Document) -> list[Entry]:
    """Raises ValidationError for whatever is wrong with an item by itself."""
    problems = Problems()
    entries: dict[ItemId, Entry] = {}
    for section, specs in document.items():
        if section not in SECTIONS:
            advice = did_you_mean(section, SECTIONS) or f" Use one of {', '.join(SECTIONS)}."
            problems.messages[section] = [f"Unknown section.{advice}"]
        elif not isinstance(specs, list):
            problems.messages[section] = ["Give a list, with a - before each item."]
        else:
            for position, spec in enumerate(specs):
                with problems.at(section, position):
                    entry = Entry(section, position, SECTIONS[section].kind.load(spec))
                    entry.resource.validate(entry.item)
                    if entries.setdefault(entry.id, entry) is not entry:
                        raise Invalid("name", f"{entry.item.name} is defined twice.")
    problems.raise_any()
    return list(entries.values())


def check_together(config: Config, entries: Iterable[Entry]) -> None:
    problems = Problems()
    for entry in entries:
        with problems.at(entry.section, entry.position):
            check_references(config, entry.item)
    problems.raise_any()


def config_of(entries: list[Entry]) -> Config:
    """The configuration of an instance that has these entries and nothing else."""
    config = Config(0, {}).changed({entry.id: entry.item for entry in entries})
    check_together(config, entries)
    return config
