"""What a route can reach: the process's runtime, and the caller."""

from typing import cast

from flask import current_app, g, request

from app.access.roles import Actor
from app.access.tokens import authenticate
from app.base.egress.policy import Address
from app.base.errors import Unauthenticated
from app.intake.peers import sender_address
from app.store.runtime import Runtime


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


def caller_address() -> Address:
    forwarded_for, proxies = (
        request.headers.get("X-Forwarded-For"),
        runtime().settings.trusted_proxies,
    )
    return sender_address(request.environ["REMOTE_ADDR"], forwarded_for, proxies)


def bearer_token() -> str:
    return token_in(request.headers.get("Authorization", ""))


def token_in(authorization: str) -> str:
    scheme, _, token = authorization.partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""
