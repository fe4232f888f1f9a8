"""What every console request goes through: sign-in, CSRF, headers, and its errors."""

import hmac
from urllib.parse import urlencode

import structlog
from flask import Flask, g, make_response, redirect, request, session
from marshmallow import ValidationError
from werkzeug import Response
from werkzeug.exceptions import HTTPException
from werkzeug.http import HTTP_STATUS_CODES

from api.console.acting_once import act_once
from api.console.context import (
    Answer,
    csrf_secret,
    csrf_token,
    done,
    fragment,
    is_htmx,
    local_path,
    may,
    previous_page,
    url_with,
)
from api.console.form_words import describe_in_console_words, in_console_words
from api.context import runtime
from api.errors import status_of
from app.access.sessions import resume
from app.base.errors import Conflict, DomainError, Forbidden, Invalid, each_error

log = structlog.get_logger()

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self';"
        " connect-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
}
_STALE_FORM = (
    "Nothing was done: this form is out of date, or came from another site."
    " Reload its page and try again."
)


def guard(console: Flask) -> None:
    console.before_request(_admit)
    console.after_request(_add_headers)
    act_once(console)
    console.register_error_handler(DomainError, _refused)
    console.register_error_handler(ValidationError, _invalid)
    console.register_error_handler(HTTPException, _http_error)
    console.register_error_handler(Exception, _unexpected)
    console.jinja_env.globals.update(csrf_token=csrf_token, may=may, url_with=url_with)


def _admit() -> Response | None:
    if request.endpoint == "static":
        return None
    g.me = resume(runtime(), session["token"]) if "token" in session else None
    if g.me is None and request.blueprint != "signing_in":
        return _to_sign_in()
    if request.method in ("GET", "HEAD", "OPTIONS") or _has_csrf_token():
        return None
    if request.endpoint == "signing_in.sign_out":
        if g.me is None:
            return redirect("/sign-in", 303)
    elif request.blueprint == "signing_in" and g.me is not None:
        # An earlier press, or another tab, has signed in since this form was shown.
        return redirect(local_path(request.args.get("next", "/")), 303)
    raise Forbidden(_STALE_FORM)


def _has_csrf_token() -> bool:
    given = request.form.get("csrf", "").partition(".")[0]
    return hmac.compare_digest(given.encode(errors="replace"), csrf_secret().encode())


def _to_sign_in() -> Response:
    if is_htmx():
        # Reloading the page leads to the sign-in, and then back to it.
        return make_response("", 200, {"HX-Refresh": "true"})
    if request.method == "POST":
        return redirect(f"/sign-in?{urlencode({'next': previous_page(), 'unsent': 1})}", 303)
    wanted = request.full_path.rstrip("?")
    return redirect("/sign-in" if wanted == "/" else f"/sign-in?{urlencode({'next': wanted})}", 303)


def _add_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    if request.endpoint != "static":
        response.headers["Cache-Control"] = "no-store"
    return response


def _refused(error: DomainError) -> Answer:
    if isinstance(error, Invalid):
        return _invalid(ValidationError({error.field: [error.problem]}))
    problem = in_console_words(str(error), {})
    if isinstance(error, Conflict) and _is_form_post():
        return done(problem, sort="problem")
    return _error_page(status_of(error), problem)


def _invalid(error: ValidationError) -> Answer:
    problem = describe_in_console_words(error.messages)
    if not _is_form_post():
        return _error_page(422, problem)
    # console.js fills the form in again, and shows the problem at this field.
    field = next((path[0] for path, _ in each_error(error.messages) if path), "")
    return done(problem, f"{previous_page()}#{urlencode({'refused': field[:60]})}", sort="problem")


def _is_form_post() -> bool:
    return request.method == "POST" and not is_htmx()


def _http_error(error: HTTPException) -> Answer:
    message = "This page does not exist." if error.code == 404 else error.description
    return _error_page(error.code or 500, message or "")


def _unexpected(_error: Exception) -> Answer:
    log.exception("request failed", method=request.method, route=str(request.url_rule))
    return _error_page(500, "Tocsin failed unexpectedly. See its log for the cause.")


def _error_page(status: int, message: str) -> Answer:
    return fragment("error.html", heading=HTTP_STATUS_CODES[status], message=message), status
