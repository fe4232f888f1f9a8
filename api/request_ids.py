"""Gives each request an id, which its log lines and its answer carry."""

import random
from wsgiref.types import WSGIEnvironment

from flask import Flask, Response, request
from structlog.contextvars import bind_contextvars

HEADER = "X-Request-Id"

_KEY = "tocsin.request_id"


def name_request(environ: WSGIEnvironment) -> str:
    """Log lines carry its id from now on. It keeps the id if it moves to another thread."""
    request_id: str = environ.setdefault(_KEY, random.randbytes(8).hex())
    bind_contextvars(request_id=request_id)
    return request_id


def identify_requests(app: Flask) -> None:
    @app.before_request
    def name() -> None:
        name_request(request.environ)

    @app.after_request
    def show_name(response: Response) -> Response:
        response.headers[HEADER] = request.environ.get(_KEY, "")
        return response
