"""Takes a small post to a hook on the server's event loop.

Handing a request to a thread and to Flask costs more than storing its one alert. Only a post that
is accepted is answered here: Flask answers every refusal and failure.
"""

import time
from functools import lru_cache
from typing import NamedTuple
from wsgiref.types import WSGIEnvironment

from flask import Flask
from werkzeug.exceptions import HTTPException

from api import hooks, request_ids
from api.metrics import STARTED_AT, count_request
from app.intake.hooks import Intake

# Other requests wait while the event loop reads it.
LARGEST_SIZE = 8 * 1024


class Accepted(NamedTuple):
    headers: list[tuple[str, str]]
    body: bytes


async def accept(app: Flask, environ: WSGIEnvironment, body: bytes) -> Accepted | None:
    """For a sender with a good token. None means that nothing was stored, and Flask must decide."""
    method = environ["REQUEST_METHOD"]
    is_small = len(body) <= LARGEST_SIZE and "HTTP_CONTENT_ENCODING" not in environ
    if not is_small or not (route := _hook_route(app, method, environ["PATH_INFO"])):
        return None
    environ[STARTED_AT] = time.perf_counter()
    request_id = request_ids.name_request(environ)
    intake: Intake = app.extensions["tocsin.intake"]
    receipts = await intake.receive_small(route.post(environ, body))
    if receipts is None:
        return None
    count_request(environ, route.rule, 200)
    headers = [("Content-Type", hooks.ANSWER_TYPE), (request_ids.HEADER, request_id)]
    return Accepted(headers, hooks.answer_with(receipts))


@lru_cache(maxsize=1024)
def _hook_route(app: Flask, method: str, path: str) -> hooks.HookRoute | None:
    if method not in hooks.METHODS or not path.isascii():
        return None
    try:
        rule, arguments = app.url_map.bind("").match(path, method, return_rule=True)
    except HTTPException:
        return None
    is_hook = rule.endpoint.startswith(f"{hooks.blueprint.name}.")
    return hooks.HookRoute(rule.rule, arguments.get("token")) if is_hook else None
