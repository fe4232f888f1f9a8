"""Sends a job's HTTP request from the worker's own process, under the address policy."""

import json
from contextlib import closing
from datetime import timedelta

from app.base.egress.http import LARGEST_ANSWER, HttpClient
from app.base.egress.messages import Request, Response
from app.base.egress.policy import AddressPolicy
from app.base.egress.trust import TrustStore
from app.base.redaction import Redactor
from app.base.secrets import BadSecret
from app.base.settings import Settings
from app.domain.headers import LONGEST_VALUE, with_headers
from app.domain.jobs.kinds.http import HttpRequest
from app.domain.jobs.states import JobEnded
from app.jobs.running.checkout import Checkout
from app.jobs.running.execution import Execution

# In characters.
LONGEST_ANSWER_SHOWN = 16_000
_POLL_SECONDS = 0.1


def run_http(action: HttpRequest, execution: Execution, checkout: Checkout) -> None:
    try:
        headers = with_headers(_own_headers(action), action.headers, checkout.secrets)
    except BadSecret as problem:
        raise JobEnded(f"The {problem}.") from None
    method = action.effective_method
    has_body = action.body is not None or method in ("POST", "PUT", "PATCH")
    request = Request(
        action.url,
        headers,
        (action.body or "").encode() if has_body else None,
        method=method,
        # Later than the job's timeout, which ends it as timed out.
        timeout=action.timeout + timedelta(minutes=1),
    )
    execution.say(action.request_line)
    response = _send(request, execution, checkout.settings)
    if response.failure:
        cause = f": {response.detail}" if response.detail else "."
        raise JobEnded(f"The request failed ({response.failure}){cause}")

    secret_values = [
        headers[name].removeprefix("Basic ")
        for name, header in action.headers.items()
        if not isinstance(header, str)
    ]
    _show(response.body, secret_values, execution)
    # Last, because an alert gets the end of the output.
    execution.say(f"HTTP {response.status}")
    if not action.accepts(response.status):
        expected = " or ".join(map(str, action.expect_status)) or "2xx"
        note = " Redirects are not followed." if 300 <= response.status < 400 else ""
        raise JobEnded(f"The server answered HTTP {response.status}, not {expected}.{note}")


def _own_headers(action: HttpRequest) -> dict[str, str]:
    if action.body is None:
        return {}
    try:
        json.loads(action.body)
    except (ValueError, RecursionError):
        return {"Content-Type": "text/plain; charset=utf-8"}
    return {"Content-Type": "application/json"}


def _send(request: Request, execution: Execution, settings: Settings) -> Response:
    responses: list[Response] = []
    trust = TrustStore(settings.ca_bundle)
    # A new client, because libcurl sends a request again if a reused connection was closed.
    with closing(HttpClient(AddressPolicy.from_settings(settings), trust)) as client:
        client.start(request, responses.append)
        while not responses:
            execution.raise_if_stopped()
            client.advance(_POLL_SECONDS)
    return responses[0]


def _show(body: bytes, secret_headers: list[str], execution: Execution) -> None:
    # A server may repeat a header, and an encoded login is not the text of any known secret.
    answer = Redactor(secret_headers).text(body.decode(errors="replace"))
    answer = execution.output.redactor.text(answer)
    if was_cut := len(body) >= LARGEST_ANSWER:
        # It may end in half of a secret, which no redactor recognises.
        answer = answer[:-LONGEST_VALUE]
    if answer.strip():
        execution.say(answer[:LONGEST_ANSWER_SHOWN].rstrip())
    if was_cut or len(answer) > LONGEST_ANSWER_SHOWN:
        execution.say("[the rest of the answer is left out]")
