"""Checks a request's token from its headers alone, before the server reads its body."""

from enum import Enum, auto
from wsgiref.types import WSGIEnvironment

from flask import Flask, request

from api import hooks
from api.context import actor, token_in
from api.v2 import alerts as v2_alerts
from api.v2 import common as v2
from app.intake.hooks import Intake


class Caller(Enum):
    SENDER = auto()
    API_CLIENT = auto()
    # Forms and pings, which carry no token that can be checked this early.
    VISITOR = auto()


def is_known_sender(app: Flask, environ: WSGIEnvironment) -> bool:
    """A shortcut for `identify` that never waits for the database. False proves nothing."""
    intake: Intake = app.extensions["tocsin.intake"]
    first, _, rest = environ["PATH_INFO"][1:].partition("/")
    return first == "hook" and (
        intake.is_cached_token(rest.partition("/")[0])
        or intake.is_cached_token(token_in(environ.get("HTTP_AUTHORIZATION", "")))
    )


def identify(app: Flask, environ: WSGIEnvironment) -> Caller:
    """Raises the error that the route would, if the token is missing or wrong."""
    with app.request_context(dict(environ)):
        if request.blueprint == hooks.blueprint.name:
            hooks.check_token()
            return Caller.SENDER
        if request.url_rule is not None and request.path.startswith("/api/v1/"):
            actor()
            return Caller.API_CLIENT
        if request.endpoint == v2_alerts.POST_ENDPOINT:
            v2_alerts.poster()
            return Caller.SENDER
        if request.url_rule is not None and request.path.startswith(v2.PREFIX):
            v2.actor()
            return Caller.API_CLIENT
        return Caller.VISITOR
