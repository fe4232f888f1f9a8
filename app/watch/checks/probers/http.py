"""Does a URL answer with the right status? The body is never read."""

from app.base.egress.http import HttpClient
from app.base.egress.messages import Probing, Request
from app.base.egress.trust import TrustStore
from app.base.settings import Settings
from app.domain.watches.check_kinds import HttpCheck
from app.watch.checks.probing import OnAnswer, Prober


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
