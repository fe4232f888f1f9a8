"""Does a host answer one ping?"""

import math
import os
import re
import subprocess
import time
from dataclasses import dataclass
from datetime import timedelta

from app.base.egress.policy import Address
from app.base.secrets import Secrets
from app.base.settings import Settings
from app.domain.watches.check import DOWN, UNKNOWN, UP, Answer
from app.domain.watches.check_kinds import PingCheck
from app.watch.checks.probing import OnAnswer, ResolvingProber, could_not_run

_NO_REPLY = 1
_ROUND_TRIP = re.compile(rb"time=([0-9]+(?:\.[0-9]+)?) ms")


@dataclass(frozen=True)
class _Ping:
    process: subprocess.Popen[bytes]
    address: Address
    deadline: float
    on_answer: OnAnswer

    def stop(self) -> None:
        self.process.kill()
        self.process.communicate()


class PingProber(ResolvingProber[PingCheck]):
    # Each is a process.
    most_at_once = 512

    def __init__(self, settings: Settings, secrets: Secrets) -> None:
        super().__init__(settings, secrets)
        self._running: list[_Ping] = []

    def start_at(
        self, check: PingCheck, addresses: tuple[Address, ...], port: int, on_answer: OnAnswer
    ) -> None:
        seconds = math.ceil(check.timeout.total_seconds())
        try:
            process = subprocess.Popen(
                ["ping", "-c1", f"-W{seconds}", str(addresses[0])],
                env={"PATH": os.environ.get("PATH", os.defpath)},
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
            )
        except FileNotFoundError:
            on_answer(Answer(UNKNOWN, "ping is not installed on the worker"))
        except OSError as error:
            on_answer(could_not_run(error))
        else:
            deadline = time.monotonic() + seconds + 2
            self._running.append(_Ping(process, addresses[0], deadline, on_answer))

    def advance(self) -> None:
        super().advance()
        running, self._running, now = self._running, [], time.monotonic()
        for ping in running:
            if (status := ping.process.poll()) is not None:
                printed, _ = ping.process.communicate()
                ping.on_answer(_answer(status, ping.address, printed))
            elif now > ping.deadline:
                ping.stop()
                ping.on_answer(_answer(_NO_REPLY, ping.address))
            else:
                self._running.append(ping)

    def close(self) -> None:
        for ping in self._running:
            ping.stop()


def _answer(status: int, address: Address, printed: bytes = b"") -> Answer:
    if status == 0:
        round_trip = _ROUND_TRIP.search(printed)
        elapsed = timedelta(milliseconds=float(round_trip[1])) if round_trip else None
        return Answer(UP, "replied", address, elapsed=elapsed)
    if status == _NO_REPLY:
        return Answer(DOWN, "no reply", address)
    return Answer(UNKNOWN, "ping could not run: the worker has no permission, or no route")
