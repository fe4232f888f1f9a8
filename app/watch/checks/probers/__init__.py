"""One prober for each kind of check."""

from typing import Any

from app.watch.checks.probers.http import HttpProber
from app.watch.checks.probers.ping import PingProber
from app.watch.checks.probers.tcp import TcpProber
from app.watch.checks.probing import Prober

PROBERS: dict[str, type[Prober[Any]]] = {"tcp": TcpProber, "ping": PingProber, "http": HttpProber}
