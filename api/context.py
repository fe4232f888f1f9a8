"""What a route can reach: the process's runtime, and the caller."""

from typing import cast

from flask import current_app, g, request

from app.access.roles import Actor
from app.access.tokens import authenticate
from app.errors import Unauthenticated
from app.runtime import Runtime


def runtime() -> Runtime:
    return cast(Runtime, current_app.extensions["tocsin.runtime"])


def is_broker_up() -> bool:
    return bool(current_app.extensions["tocsin.is_broker_up"]())


def actor() -> Actor:
    if "actor" not in g:
        token = bearer_token()
        if not token:
            raise Unauthenticated("Send an API token in the header `Authorization: Bearer TOKEN`.")
        g.actor = authenticate(runtime(), token)
    return cast(Actor, g.actor)


def bearer_token() -> str:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""
