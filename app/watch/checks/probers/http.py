"""Does a URL answer with the right status? The body is never read."""

from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import urlsplit

from marshmallow import fields, validate

from app.base.egress.http import ADDRESS_REFUSED, HttpClient, Probing, Request, Response
from app.base.egress.policy import Destination, Refused, destination_of
from app.base.egress.trust import TrustStore
from app.base.fields import Choice, doc
from app.base.settings import Settings
from app.domain.watches.check import DOWN, UP, Answer, Check, CheckSchema
from app.watch.checks.probing import OnAnswer, Prober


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

    def answer_to(self, response: Response) -> Answer:
        if response.failure == ADDRESS_REFUSED:
            return Answer(DOWN, f"{response.failure}: {response.detail}")
        if response.failure is not None:
            return Answer(DOWN, response.failure)
        is_expected = response.status in (self.expect_status or range(200, 400))
        result = UP if is_expected else DOWN
        return Answer(result, f"HTTP {response.status}", None, response.certificate_expires_at)


class HttpProber(Prober[HttpCheck]):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        # One client, which parses the trusted certificates only once.
        self._http = HttpClient(self.policy, TrustStore(settings.ca_bundle))

    def start(self, check: HttpCheck, target: str, on_answer: OnAnswer) -> None:
        request = Request(target, probing=Probing(check.timeout, check.verify_tls))
        self._http.start(request, lambda response: on_answer(check.answer_to(response)))

    def advance(self) -> None:
        self._http.advance(0)

    def close(self) -> None:
        self._http.close()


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
