"""Does a URL answer as its check expects?"""

import time
from dataclasses import dataclass, replace
from functools import partial

from app.base.egress.http import HttpClient
from app.base.egress.messages import CONNECTION_FAILED, TIMED_OUT, Probing, Request, Response
from app.base.egress.trust import TrustStore
from app.base.secrets import BadSecret, Secrets
from app.base.settings import Settings
from app.domain.headers import SecretHeader, with_headers
from app.domain.watches.check import UNKNOWN, Answer
from app.domain.watches.check_kinds import HttpCheck
from app.domain.watches.http_visit import Visit
from app.watch.checks.probing import OnAnswer, Prober


@dataclass
class _Probe:
    visit: Visit
    headers: dict[str, str]
    on_answer: OnAnswer
    # Set by the first answer, since the target's own lookup does not count.
    deadline: float | None = None


class HttpProber(Prober[HttpCheck]):
    def __init__(self, settings: Settings, secrets: Secrets) -> None:
        super().__init__(settings, secrets)
        # One client, which parses the trusted certificates only once.
        self._http = HttpClient(self.policy, TrustStore(settings.ca_bundle))

    def start(self, check: HttpCheck, target: str, on_answer: OnAnswer) -> None:
        try:
            headers = with_headers({}, check.headers, self.secrets)
        except BadSecret as problem:
            on_answer(Answer(UNKNOWN, str(problem)))
        else:
            self._request(_Probe(Visit(check, target), headers, on_answer))

    def advance(self) -> None:
        self._http.advance(0)

    def close(self) -> None:
        self._http.close()

    def _request(self, probe: _Probe) -> None:
        """Each redirect is a request of its own, so the client checks its addresses too."""
        visit, check = probe.visit, probe.visit.check
        headers = {} if visit.has_left_origin else probe.headers
        probing = Probing(
            check.timeout,
            check.verify_tls,
            deadline=probe.deadline,
            has_secrets=any(isinstance(check.headers[name], SecretHeader) for name in headers),
            reader_for=None if check.expect_text is None else visit.reader_for,
        )
        self._http.start(Request(visit.url, headers, probing=probing), partial(self._take, probe))

    def _take(self, probe: _Probe, response: Response) -> None:
        now = time.monotonic()
        if probe.deadline is None:
            probe.deadline = now + (probe.visit.check.timeout - response.elapsed).total_seconds()
        elif response.failure == CONNECTION_FAILED and now >= probe.deadline:
            response = replace(response, failure=TIMED_OUT)
        if answer := probe.visit.take(response):
            probe.on_answer(answer)
        else:
            self._request(probe)
