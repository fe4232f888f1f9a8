"""Signing in through an OpenID Connect provider."""

from typing import Any
from urllib.parse import urlsplit

import structlog
from authlib.common.errors import AuthlibBaseError
from flask import Flask, current_app
from joserfc.errors import JoseError
from werkzeug import Response

from api.context import runtime
from app.access.claims import Identity, claim_at, missing_claims, role_of, why_no_role
from app.base.egress.proxy import Proxy
from app.base.egress.trust import TrustStore
from app.base.errors import CannotStart, NotFound, Unauthenticated, Unavailable
from app.base.fields import JsonObject
from app.base.settings import Settings
from app.domain.channels.text import one_line

log = structlog.get_logger()

CALLBACK_PATH = "/sign-in/oidc/callback"

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_UNREACHABLE = "The identity provider does not answer. See Tocsin's log for the cause."


def register_provider(console: Flask, settings: Settings) -> None:
    if settings.oidc_issuer is None:
        return
    # Imported here, because it is large and most installations do not use it.
    from authlib.integrations.flask_client import OAuth

    check_provider(settings)
    # Keep a reference: the file is deleted when this object is garbage collected.
    trust = console.extensions["tocsin.trust"] = TrustStore(settings.ca_bundle)
    secret = settings.oidc_client_secret
    proxy_url = Proxy.from_settings(settings).url_for(urlsplit(settings.oidc_issuer).hostname or "")
    console.extensions["tocsin.provider"] = OAuth(console).register(
        "provider",
        client_id=settings.oidc_client_id,
        client_secret=secret and secret.get_secret_value(),
        server_metadata_url=f"{settings.oidc_issuer.rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={
            "scope": settings.oidc_scopes,
            "code_challenge_method": "S256",
            "verify": trust.path,
            # Otherwise REQUESTS_CA_BUNDLE would override the line above.
            "trust_env": False,
            "proxies": {"all": proxy_url} if proxy_url else {},
            "default_timeout": 10,
        },
    )


def check_provider(settings: Settings) -> None:
    if settings.oidc_issuer is None:
        return
    if not settings.oidc_client_id or not (settings.oidc_roles or settings.oidc_email_roles):
        raise CannotStart(
            "With TOCSIN_OIDC_ISSUER, set TOCSIN_OIDC_CLIENT_ID,"
            " and TOCSIN_OIDC_ROLES or TOCSIN_OIDC_EMAIL_ROLES."
        )
    issuer = urlsplit(settings.oidc_issuer)
    if issuer.scheme != "https" and issuer.hostname not in _LOOPBACK:
        raise CannotStart("TOCSIN_OIDC_ISSUER must be https, unless it is on this machine.")


def has_provider() -> bool:
    return "tocsin.provider" in current_app.extensions


def send_to_provider() -> Response:
    try:
        answer: Response = _provider().authorize_redirect(
            runtime().settings.public_url + CALLBACK_PATH
        )
    except (OSError, ValueError) as error:
        log.warning("identity provider unavailable", error=str(error))
        raise Unavailable(_UNREACHABLE) from None
    return answer


def identity_from_provider() -> Identity:
    """The identity of the user whom the provider redirected back."""
    try:
        claims = _claims()
    except (AuthlibBaseError, JoseError, KeyError) as error:
        log.warning("sign-in refused", error=repr(error))
        raise Unauthenticated("The identity provider did not confirm who you are.") from None
    except (OSError, ValueError) as error:
        log.warning("identity provider unavailable", error=str(error))
        raise Unavailable(_UNREACHABLE) from None
    settings = runtime().settings
    name = claims.get("preferred_username") or claims.get("email") or claims["sub"]
    return Identity(
        subject=f"{claims['iss']} {claims['sub']}",
        name=one_line(str(name)).lower()[:200],
        role=role_of(claims, settings),
        refusal=why_no_role(claims, settings),
    )


def _claims() -> JsonObject:
    token = _provider().authorize_access_token()
    # Present only if the ID token's signature, issuer, audience and nonce were right.
    claims = dict(token["userinfo"])
    missing = missing_claims(claims, runtime().settings)
    if not missing:
        return claims
    # Some providers keep groups and addresses out of the ID token.
    more = _provider().userinfo(token=token)
    if more["sub"] != claims["sub"]:
        return claims
    return {**more, **claims, **{name: claim_at(more, name) for name in missing}}


def _provider() -> Any:
    if not has_provider():
        raise NotFound("No identity provider is set up. An admin sets TOCSIN_OIDC_ISSUER.")
    return current_app.extensions["tocsin.provider"]
