"""Gives each request an id, which its log lines and its answer carry."""

import random

from flask import Flask, Response
from structlog.contextvars import bind_contextvars, get_contextvars

HEADER = "X-Request-Id"


def identify_requests(app: Flask) -> None:
    @app.before_request
    def name_request() -> None:
        bind_contextvars(request_id=random.randbytes(8).hex())

    @app.after_request
    def show_name(response: Response) -> Response:
        response.headers[HEADER] = get_contextvars().get("request_id", "")
        return response
