"""What each kind of probe must offer, so that thousands can be in flight on one thread."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

from app.base.egress.messages import ADDRESS_REFUSED, NAME_NOT_RESOLVED
from app.base.egress.policy import Address, AddressPolicy, Destination, Refused
from app.base.egress.resolver import LOOKUP_SECONDS, Lookup, Resolver
from app.base.secrets import Secrets
from app.base.settings import Settings
from app.domain.watches.check import DOWN, UNKNOWN, Answer, Check

C = TypeVar("C", bound=Check)
OnAnswer = Callable[[Answer], None]


class Prober(Generic[C]):
    """Probes the targets of one kind of check. No method blocks."""

    most_at_once: ClassVar[int] = 10_000

    def __init__(self, settings: Settings, secrets: Secrets) -> None:
        self.secrets = secrets
        self.policy = AddressPolicy(settings.egress_allow, needs_tls=False)

    def start(self, check: C, target: str, on_answer: OnAnswer) -> None:
        """`on_answer` is called exactly once, here or in `advance`."""
        raise NotImplementedError

    def advance(self) -> None:
        raise NotImplementedError

    def close(self) -> None:
        """Drop the probes in flight, unanswered."""
        raise NotImplementedError


@dataclass(frozen=True)
class _Resolving:
    check: Any
    destination: Destination
    lookup: Lookup
    deadline: float
    on_answer: OnAnswer


class ResolvingProber(Prober[C]):
    """For kinds that are given addresses, once the policy has allowed them."""

    def __init__(self, settings: Settings, secrets: Secrets) -> None:
        super().__init__(settings, secrets)
        self._resolver = Resolver()
        self._resolving: list[_Resolving] = []

    def start_at(
        self, check: C, addresses: tuple[Address, ...], port: int, on_answer: OnAnswer
    ) -> None:
        raise NotImplementedError

    def start(self, check: C, target: str, on_answer: OnAnswer) -> None:
        destination = check.destination_of(target)
        lookup = self._resolver.look_up(destination.host)
        deadline = time.monotonic() + LOOKUP_SECONDS
        self._resolving.append(_Resolving(check, destination, lookup, deadline, on_answer))

    def advance(self) -> None:
        waiting, self._resolving, now = self._resolving, [], time.monotonic()
        for probe in waiting:
            if probe.lookup.done():
                self._start_resolved(probe)
            elif now > probe.deadline:
                probe.on_answer(Answer(DOWN, NAME_NOT_RESOLVED))
            else:
                self._resolving.append(probe)

    def _start_resolved(self, probe: _Resolving) -> None:
        if not (addresses := probe.lookup.result()):
            probe.on_answer(Answer(DOWN, NAME_NOT_RESOLVED))
            return
        try:
            self.policy.check(addresses, is_encrypted=probe.destination.is_encrypted)
        except Refused as refusal:
            probe.on_answer(Answer(DOWN, f"{ADDRESS_REFUSED}: {refusal}"))
        else:
            self.start_at(probe.check, addresses, probe.destination.port, probe.on_answer)


def could_not_run(error: OSError) -> Answer:
    return Answer(UNKNOWN, f"the probe could not run: {error.strerror}")
