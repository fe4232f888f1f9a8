"""Builds the console: a separate Flask application, so that it does not slow down hooks."""

from datetime import timedelta
from functools import partial
from typing import Any

from flask import Flask
from jinja2 import StrictUndefined
from xxhash import xxh3_64_hexdigest

from api.console import (
    access,
    alert_page,
    alerts,
    editing,
    events,
    inventory,
    jobs,
    my_shifts,
    overview,
    previews,
    reports,
    rotas,
    runbooks,
    secrets,
    signing_in,
    silences,
    slack,
    source_trial,
    unreadable,
)
from api.console.display import FILTERS
from api.console.guard import guard
from api.console.oidc import register_provider
from api.converters import CONVERTERS
from api.request_ids import identify_requests
from app.access.sessions import SESSION_LASTS
from app.store.runtime import Runtime

LARGEST_FORM = 1024 * 1024

_PAGES = (
    rotas,
    my_shifts,
    overview,
    alert_page,
    alerts,
    events,
    reports,
    silences,
    jobs,
    runbooks,
    inventory,
    editing,
    previews,
    source_trial,
    unreadable,
    access,
    secrets,
    slack,
    signing_in,
)


def mount_console(api: Flask, runtime: Runtime) -> None:
    console = create_console(runtime)
    rules = [rule.rule for rule in console.url_map.iter_rules()]
    own = {_first_segment(rule) for rule in rules} | set(editing.EDITABLE)
    serve_api = partial(Flask.wsgi_app, api)

    def dispatch(environ: dict[str, Any], start_response: Any) -> Any:
        is_ours = _first_segment(environ["PATH_INFO"]) in own
        return (console if is_ours else serve_api)(environ, start_response)

    api.wsgi_app = dispatch  # type: ignore[method-assign]
    api.extensions["tocsin.console"] = console


def create_console(runtime: Runtime) -> Flask:
    console = Flask(__package__, static_url_path="/static")
    newest, *older = (keyring.derive("console cookie") for keyring in runtime.keyring.accepted)
    console.config.update(
        SECRET_KEY=newest,
        SECRET_KEY_FALLBACKS=older,
        # Cookies are shared between ports, and one machine may run two instances.
        SESSION_COOKIE_NAME=f"tocsin_{xxh3_64_hexdigest(runtime.settings.public_url.encode())[:8]}",
        SESSION_COOKIE_SAMESITE="Lax",
        SESSION_COOKIE_SECURE=runtime.settings.public_url.startswith("https:"),
        SESSION_REFRESH_EACH_REQUEST=False,
        PERMANENT_SESSION_LIFETIME=SESSION_LASTS,
        MAX_CONTENT_LENGTH=LARGEST_FORM,
        SEND_FILE_MAX_AGE_DEFAULT=timedelta(minutes=5),
    )
    console.jinja_options = {
        "trim_blocks": True,
        "lstrip_blocks": True,
        "undefined": StrictUndefined,
    }
    console.jinja_env.filters.update(FILTERS)
    console.url_map.converters.update(CONVERTERS)
    console.extensions["tocsin.runtime"] = runtime
    identify_requests(console)
    guard(console)
    register_provider(console, runtime.settings)
    for module in _PAGES:
        console.register_blueprint(module.blueprint)
    return console


def _first_segment(path: str) -> str:
    return path[1:].partition("/")[0]
