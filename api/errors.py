"""Turns every failure into flask-smorest's error shape, with the remedy in `message`."""

from typing import Any

import structlog
from flask import Blueprint, Flask, request
from marshmallow import ValidationError
from werkzeug.exceptions import HTTPException, MethodNotAllowed
from werkzeug.http import HTTP_STATUS_CODES

from app.base import errors
from app.base.fields import describe_errors

log = structlog.get_logger()

Answer = tuple[dict[str, Any], int, dict[str, str]]

_STATUS = {
    errors.Unreadable: 400,
    errors.Unauthenticated: 401,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.TooLarge: 413,
    errors.Invalid: 422,
    errors.Throttled: 429,
    # Never 429: Alertmanager retries only 5xx.
    errors.Unavailable: 503,
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "2"}}


def register_error_handlers(app: Flask) -> None:
    app.register_error_handler(errors.DomainError, _domain_error)
    app.register_error_handler(ValidationError, _invalid_body)
    app.register_error_handler(HTTPException, _http_error)
    app.register_error_handler(Exception, _unexpected)


def treat_errors_as_server_errors(blueprint: Blueprint) -> None:
    """For routes that validate no input: there, these errors mean a fault in Tocsin."""
    for kind in (ValidationError, errors.Invalid, errors.Conflict, errors.Throttled):
        blueprint.register_error_handler(kind, _server_error)


def status_of(error: errors.DomainError) -> int:
    return _STATUS.get(type(error), 503)


def _domain_error(error: errors.DomainError) -> Answer:
    if isinstance(error, errors.Invalid):
        return _answer(422, str(error), errors={"json": {error.field: [error.problem]}})
    return _answer(status_of(error), str(error))


def _invalid_body(error: ValidationError) -> Answer:
    return _answer(422, describe_errors(error.messages), errors={"json": error.messages})


def _http_error(error: HTTPException) -> Answer:
    status = error.code or 500
    if by_location := getattr(error, "data", {}).get("messages"):
        return _answer(status, describe_errors(list(by_location.values())), errors=by_location)
    if isinstance(error, MethodNotAllowed):
        allowed = ", ".join(sorted(error.valid_methods or ()))
        body, _, _ = _answer(status, f"This address takes {allowed}.")
        return body, status, {"Allow": allowed}
    if status == 404:
        return _answer(status, "Nothing is at this address. /api/docs lists what there is.")
    return _answer(status, error.description or "")


def _unexpected(_error: Exception, status: int = 500) -> Answer:
    # The rule, not the path: a path may hold a token.
    log.exception("request failed", method=request.method, route=str(request.url_rule))
    return _answer(status, "Tocsin failed unexpectedly. Its log has the cause.")


def _server_error(error: Exception) -> Answer:
    return _unexpected(error, 503)


def _answer(status: int, message: str, **more: Any) -> Answer:
    body = {"code": status, "status": HTTP_STATUS_CODES[status], "message": message, **more}
    return body, status, _HEADERS.get(status, {})
