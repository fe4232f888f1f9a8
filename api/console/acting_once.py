"""A form acts once. Pressing it again, or reloading its result, gives the first answer."""

import json
import time
import zlib
from contextlib import suppress

import msgspec
from flask import Flask, g, request, session
from werkzeug import Response

from api.console.context import done
from api.console.session_keys import session_cipher, session_digest
from api.context import runtime
from app.base.errors import Unavailable
from app.store import submissions

LONGEST_WAIT_SECONDS = 10
POLL_SECONDS = 0.1

# Previews change nothing, and signing in has no session to remember it under.
_REPEATABLE = ("/trials/", "/fields/", "/sign-")
_UNFINISHED = "This was sent before, and has no result yet. Check whether it has been done."


class _Answer(msgspec.Struct):
    status: int
    headers: list[tuple[str, str]]
    body: bytes
    # The browser drops the first response, and with it the cookie that carried these.
    flashes: list[tuple[str, str]]


def act_once(console: Flask) -> None:
    """Register it after the check of the session."""
    console.before_request(_answer_repeat)
    console.after_request(_keep_answer)


def _answer_repeat() -> Response | None:
    if request.method != "POST" or request.path.startswith(_REPEATABLE):
        return None
    # The form's CSRF token is part of this, and differs each time that a page is shown.
    posted = json.dumps([request.full_path, sorted(request.form.lists())])
    digest = session_digest("submission", posted)
    deadline = time.monotonic() + LONGEST_WAIT_SECONDS
    while not submissions.claim(runtime(), digest):
        if (sealed := submissions.read_answer(runtime(), digest)) is not None:
            return _replay(sealed)
        if time.monotonic() > deadline:
            return done(_UNFINISHED, sort="problem")
        time.sleep(POLL_SECONDS)
    g.submission = digest
    return None


def _keep_answer(response: Response) -> Response:
    if "submission" not in g:
        return response
    # The action is over, so its answer must get out. The claim still stops a repeat.
    with suppress(Unavailable):
        if response.status_code >= 400:
            submissions.release(runtime(), g.submission)
        else:
            submissions.save_answer(runtime(), g.submission, _seal(response))
    return response


def _seal(response: Response) -> bytes:
    """An answer may show a new token or sign-in link, so it is encrypted."""
    flashes = session.get("_flashes", [])
    answer = _Answer(response.status_code, list(response.headers), response.get_data(), flashes)
    return session_cipher("answer").encrypt(zlib.compress(msgspec.msgpack.encode(answer)))


def _replay(sealed: bytes) -> Response:
    packed = zlib.decompress(session_cipher("answer").decrypt(sealed))
    answer = msgspec.msgpack.decode(packed, type=_Answer)
    if answer.flashes:
        session["_flashes"] = answer.flashes
    return Response(answer.body, answer.status, answer.headers)
