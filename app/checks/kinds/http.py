"""Does a URL answer with the right status? The body is never read."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self
from urllib.parse import urlsplit

from marshmallow import fields, validate

from app.checks.model import DOWN, PROBES_AT_ONCE, UP, Answer, Check, CheckSchema
from app.egress.http import ADDRESS_REFUSED, HttpClient, Probing, Request, Response
from app.egress.policy import AddressPolicy, Destination, Refused, destination_of
from app.egress.trust import TrustStore
from app.fields import Choice, doc
from app.settings import Settings


@dataclass(frozen=True, kw_only=True)
class HttpCheck(Check):
    expect_status: Sequence[int]
    verify_tls: bool

    @staticmethod
    def destination_of(target: str) -> Destination:
        destination = destination_of(target)
        if "@" in urlsplit(target).netloc:
            raise Refused("A target is shown to everyone, so it cannot hold credentials.")
        return destination

    @classmethod
    def probe_all(cls, probes: Sequence[tuple[Self, str]], settings: Settings) -> list[Answer]:
        """On one client, which parses the trusted certificates only once."""
        policy = AddressPolicy(settings.egress_allow, needs_tls=False)
        http = HttpClient(policy, TrustStore(settings.ca_bundle))
        waiting = deque(enumerate(probes))
        responses: dict[int, Response] = {}
        while len(responses) < len(probes):
            while waiting and len(probes) - len(waiting) - len(responses) < PROBES_AT_ONCE:
                number, (check, url) = waiting.popleft()
                request = Request(url, probing=Probing(check.timeout, check.verify_tls))
                http.start(request, partial(responses.__setitem__, number))
            http.advance(0.01)
        return [check._answer(responses[number]) for number, (check, _) in enumerate(probes)]

    def _answer(self, response: Response) -> Answer:
        if response.failure == ADDRESS_REFUSED:
            return Answer(DOWN, f"{response.failure}: {response.detail}")
        if response.failure is not None:
            return Answer(DOWN, response.failure)
        is_expected = response.status in (self.expect_status or range(200, 400))
        result = UP if is_expected else DOWN
        return Answer(result, f"HTTP {response.status}", None, response.certificate_expires_at)


class HttpCheckSchema(CheckSchema):
    model = HttpCheck
    kind = Choice(["http"], required=True)
    expect_status = fields.List(
        fields.Integer(strict=True, validate=validate.Range(100, 599)),
        load_default=list,
        validate=validate.Length(max=100),
        metadata=doc("By default, any 2xx or 3xx."),
    )
    verify_tls = fields.Boolean(load_default=True)
