"""One module for each kind of probe."""

from typing import Any

from app.base.fields import ModelSchema
from app.watch.checks.probers.http import HttpCheckSchema, HttpProber
from app.watch.checks.probers.ping import PingCheckSchema, PingProber
from app.watch.checks.probers.tcp import TcpCheckSchema, TcpProber
from app.watch.checks.probing import Prober

_KINDS: dict[str, tuple[type[ModelSchema], type[Prober[Any]]]] = {
    "tcp": (TcpCheckSchema, TcpProber),
    "ping": (PingCheckSchema, PingProber),
    "http": (HttpCheckSchema, HttpProber),
}
CHECK_KINDS = {kind: schema for kind, (schema, _) in _KINDS.items()}
PROBERS = {kind: prober for kind, (_, prober) in _KINDS.items()}
