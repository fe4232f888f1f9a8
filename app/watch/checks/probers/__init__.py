"""One module for each kind of probe."""

from typing import Any

from app.checks.kinds.http import HttpCheckSchema, HttpProber
from app.checks.kinds.ping import PingCheckSchema, PingProber
from app.checks.kinds.tcp import TcpCheckSchema, TcpProber
from app.checks.probing import Prober
from app.fields import ModelSchema

_KINDS: dict[str, tuple[type[ModelSchema], type[Prober[Any]]]] = {
    "tcp": (TcpCheckSchema, TcpProber),
    "ping": (PingCheckSchema, PingProber),
    "http": (HttpCheckSchema, HttpProber),
}
CHECK_KINDS = {kind: schema for kind, (schema, _) in _KINDS.items()}
PROBERS = {kind: prober for kind, (_, prober) in _KINDS.items()}
