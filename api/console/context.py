"""Helpers for console routes: the current user, service calls and responses."""

import secrets
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from typing import Any, cast
from urllib.parse import urlencode, urlsplit

from flask import flash, g, redirect, render_template, request, session
from marshmallow import Schema
from werkzeug import Response

from api.context import caller_address, runtime
from api.v1.common import PageQuerySchema
from app.access.roles import Action, Actor, Permission
from app.access.sessions import Browser, SignedIn
from app.base.fields import JsonObject
from app.config_files.document import SECTIONS
from app.domain.channels.text import one_line
from app.reports.triage import AttentionCounts, count_attention
from app.resources.service import ItemView
from app.store.paging import Page, PageRequest

Answer = str | tuple[str, int] | Response

ITEMS_ON_A_PAGE = 50


def me() -> SignedIn:
    return cast(SignedIn, g.me)


def actor() -> Actor:
    return me().actor


def call(service: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call a service as the person who is signed in."""
    return service(runtime(), actor(), *args, **kwargs)


def browser() -> Browser:
    return Browser(str(caller_address()), one_line(request.user_agent.string[:200]))


def csrf_secret() -> str:
    if "csrf" not in session:
        session["csrf"] = secrets.token_urlsafe()
    return str(session["csrf"])


def csrf_token() -> str:
    """Its second part is new on every page. That tells a new action from a repeated one."""
    return f"{csrf_secret()}.{g.setdefault('page_id', secrets.token_urlsafe(12))}"


def is_htmx() -> bool:
    return "HX-Request" in request.headers


def attention_counts() -> AttentionCounts:
    """Counted once for each request."""
    if "attention" not in g:
        g.attention = call(count_attention)
    counts: AttentionCounts = g.attention
    return counts


def page(template: str, **variables: Any) -> str:
    """A whole page, with its navigation."""
    attention = attention_counts()
    g.now = attention["now"]
    return fragment(template, attention=attention, **variables)


def fragment(template: str, **variables: Any) -> str:
    g.setdefault("now", datetime.now(UTC))
    return render_template(template, **variables)


def may(permission: str) -> Action:
    return actor().action(Permission(permission))


def query_of(schema: Schema, **more: str) -> JsonObject:
    """The URL's parameters, without those that a form sent empty."""
    given = {name: value.strip() for name, value in request.args.items() if name in schema.fields}
    loaded: JsonObject = schema.load({name: one for name, one in given.items() if one} | more)
    return loaded


def pages_of(*sections: str) -> dict[str, Page[ItemView]]:
    """A page of each section's items. `cursor` and `find` belong to the one that `of` names."""
    cursor = query_of(PageQuerySchema(only=["cursor"]))["page"].cursor
    asked = {request.args.get("of"): (request.args.get("find", "").strip(), cursor)}
    pages = {}
    for section in sections:
        text, start = asked.get(section, ("", None))
        pages[section] = call(SECTIONS[section].browse, text, PageRequest(ITEMS_ON_A_PAGE, start))
    return pages


def url_with(**changes: object) -> str:
    """This page, with some parameters changed. None removes one."""
    parameters: Mapping[str, object] = {**request.args.to_dict(), **changes}
    query = urlencode(
        {name: value for name, value in parameters.items() if value not in (None, "")}
    )
    return f"{request.path}?{query}" if query else request.path


def done(message: str, to: str | None = None, *, sort: str = "done") -> Response:
    """Redirect, by default to the previous page, and show a message there."""
    flash(message[:500], sort)
    return redirect(to or previous_page(), 303)


def previous_page() -> str:
    came_from = urlsplit(request.referrer or "/")
    return local_path(came_from._replace(scheme="", netloc="").geturl())


def local_path(wanted: str) -> str:
    """A redirect target that no browser can read as a link to another site."""
    is_local = wanted.startswith("/") and wanted[1:2] not in ("/", "\\") and wanted.isprintable()
    return wanted if is_local else "/"
