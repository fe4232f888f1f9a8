"""Stored items that no longer validate, as after a rollback, and their temporary stand-ins."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, ClassVar

import structlog
from marshmallow import ValidationError

from app.base.fields import describe_errors
from app.domain.channels.kinds import CHANNEL_KINDS
from app.domain.channels.model import Channel, ChannelSchema
from app.domain.config.kinds import CHANNEL, HEARTBEAT, KINDS, ROTATION, SOURCE, ConfigKind, Spec

log = structlog.get_logger()

# Senders would lose their alerts, so these kinds go on working without their unknown fields.
# They also drop a listed field that is invalid. These affect neither access nor parsing.
_DISPENSABLE_FIELDS = {
    SOURCE: {"dedup_window", "resolve_after", "watchdog_timeout"},
    HEARTBEAT: set[str](),
    ROTATION: set[str](),
}
_ROUTING_FIELDS = {field.name for field in fields(Channel)} - {"name", "kind"}


@dataclass(frozen=True)
class UnreadableItem:
    kind: str
    name: str
    spec: Spec
    problem: str
    # What the configuration holds in its place, if anything.
    stand_in: Any = None

    @property
    def sentence(self) -> str:
        return f"The stored {self.kind} {self.name} cannot be read: {self.problem}"


@dataclass(frozen=True, kw_only=True)
class _PagingStandIn(Channel):
    pages: ClassVar[bool] = True


def load_stored(kind_name: str, name: str, spec: Any) -> Any:
    """The item that a stored row describes, or else an UnreadableItem."""
    stand_in, stored = None, spec if isinstance(spec, dict) else {}
    if (kind := KINDS.get(kind_name)) is None:
        problem = "This release has no such kind of item."
    else:
        try:
            return kind.load(spec)
        except ValidationError as error:
            problem = describe_errors(error.messages)
            stand_in = _stand_in(kind, name, stored, error)
        except Exception:
            log.exception("stored configuration failed to load", kind=kind_name, name=name)
            problem = "It failed to load. The log has the cause."
    log.error("stored configuration is unreadable", kind=kind_name, name=name, problem=problem)
    return UnreadableItem(kind_name, name, stored, problem, stand_in)


def without_unknown_fields(kind: ConfigKind, spec: Spec) -> Spec:
    try:
        schema = kind.schema_of(spec)
    except ValidationError:
        return spec
    known = {field.data_key or name for name, field in schema.fields.items()}
    return {key: value for key, value in spec.items() if key in known}


def _stand_in(kind: ConfigKind, name: str, spec: Spec, error: ValidationError) -> Any:
    if kind is CHANNEL:
        return _channel_stand_in(name, spec, error)
    if kind not in _DISPENSABLE_FIELDS:
        return None
    dropped = _DISPENSABLE_FIELDS[kind].intersection(error.messages)
    kept = {
        key: one for key, one in without_unknown_fields(kind, spec).items() if key not in dropped
    }
    try:
        return kind.load(kept)
    except ValidationError:
        return None


def _channel_stand_in(name: str, spec: Spec, error: ValidationError) -> Channel:
    """It cannot send. Messages are queued for it, and sent once the channel is fixed.

    A routing field that is unreadable takes its default. The defaults route every alert to it.
    """
    kind = str(spec.get("kind"))
    schema = CHANNEL_KINDS.get(kind)
    if schema is None:
        try:
            # It knows no `kind`, so it always refuses, and says which of the rest it could read.
            ChannelSchema().load({**spec, "kind": kind})
        except ValidationError as refusal:
            error = refusal
    valid = error.valid_data if isinstance(error.valid_data, Mapping) else {}
    routing = {key: valid[key] for key in _ROUTING_FIELDS.intersection(valid) - {*error.messages}}
    pages = schema is not None and getattr(schema.model, "pages", False)
    return (_PagingStandIn if pages else Channel)(name=name, kind=kind, **routing)
