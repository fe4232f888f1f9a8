"""A flask-smorest blueprint with Tocsin's conventions."""

import json
from collections.abc import Callable
from functools import wraps
from typing import Any, ClassVar

import flask_smorest
from flask import Request
from marshmallow import RAISE, missing
from webargs.flaskparser import FlaskParser

from api.context import actor
from app.access.roles import Permission
from app.base.errors import Invalid, TooLarge, Unreadable

LARGEST_BODY = 1024 * 1024

Route = Callable[..., Any]

_MEANINGS = {
    400: "The body cannot be read.",
    401: "The token or signature is missing or wrong.",
    403: "The caller may not do this.",
    404: "It does not exist.",
    409: "Its state does not allow this.",
    413: "The body is too large.",
    422: "A value is invalid.",
    503: "Tocsin cannot do this just now. Try again.",
}


class _Parser(FlaskParser):
    DEFAULT_UNKNOWN_BY_LOCATION: ClassVar = {"json": RAISE, "query": RAISE}  # type: ignore[misc]

    def load_json(self, req: Request, schema: Any) -> Any:
        return json_body(req) or missing


class Blueprint(flask_smorest.Blueprint):
    ARGUMENTS_PARSER = _Parser()

    def needs(self, permission: Permission, *errors: int) -> Callable[[Route], Route]:
        """Check the permission before the input is read. The service checks for itself, too."""

        def decorate(route: Route) -> Route:
            @wraps(route)
            def guarded(*args: Any, **kwargs: Any) -> Any:
                actor().require(permission)
                return route(*args, **kwargs)

            described = self.doc(security=[{"token": []}], **{"x-permission": permission.value})
            return self.may_answer(401, 403, 503, *errors)(described(guarded))

        return decorate

    def may_answer(self, *statuses: int) -> Callable[[Route], Route]:
        content = {"application/json": {"schema": "Error"}}
        responses = {s: {"description": _MEANINGS[s], "content": content} for s in statuses}
        decorator: Callable[[Route], Route] = self.doc(responses=responses)
        return decorator


def json_body(request: Request) -> dict[str, Any]:
    """The body as a JSON object, whatever its Content-Type: `curl -d` sends the wrong one."""
    body = read_body(request, LARGEST_BODY)
    if len(body) > LARGEST_BODY:
        raise TooLarge("The body is larger than 1 MiB.")
    try:
        document = json.loads(body) if body.strip() else {}
    except (ValueError, RecursionError) as error:
        raise Unreadable(f"The body is not JSON: {error}.") from None
    if not isinstance(document, dict):
        raise Invalid("body", "Send a JSON object.")
    return document


def read_body(request: Request, limit: int) -> bytes:
    """The body, read no further than one byte past the limit."""
    chunks = []
    # Knowing the length saves a last read, which is a round trip to the server's other thread.
    room = min(limit + 1, request.content_length or limit + 1)
    while room and (chunk := request.stream.read(room)):
        chunks.append(chunk)
        room -= len(chunk)
    return b"".join(chunks)
