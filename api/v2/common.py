"""Alertmanager's conventions: its credentials, query parameters, answers and errors."""

from collections.abc import Callable

import msgspec
from flask import Blueprint, Response, g, request
from marshmallow import ValidationError, fields

from api.context import runtime
from app.access.roles import Actor
from app.access.tokens import authenticate
from app.base.errors import Invalid, Unauthenticated
from app.base.fields import describe_errors
from app.domain.policies.label_matchers import LabelMatcher, as_matcher, read_label_matchers
from app.domain.policies.silence import Matcher
from app.domain.policies.silence_request import MOST_MATCHERS

PREFIX = "/api/v2"


def new_blueprint(name: str) -> Blueprint:
    blueprint = Blueprint(f"alertmanager_{name}", __name__, url_prefix=PREFIX)
    blueprint.after_request(_in_alertmanager_shape)
    return blueprint


def given_token() -> str:
    """From a Bearer header, or the password of Basic. Any user name will do."""
    given = request.authorization
    if given is not None and given.type == "bearer" and given.token:
        return given.token
    if given is not None and given.type == "basic" and given.password:
        return given.password
    raise Unauthenticated(
        "Send an API token as `Authorization: Bearer TOKEN`, or as the password of Basic."
    )


def actor() -> Actor:
    if "actor" not in g:
        g.actor = authenticate(runtime(), given_token())
    known: Actor = g.actor
    return known


def answer(body: object) -> Response:
    return Response(msgspec.json.encode(body), content_type="application/json")


def flag(parameter: str) -> bool:
    """True unless the query says otherwise."""
    try:
        return fields.Boolean().deserialize(request.args.get(parameter) or "true")
    except ValidationError:
        raise Invalid(parameter, "Write true or false.") from None


def label_matchers(parameter: str) -> list[LabelMatcher]:
    texts = request.args.getlist(parameter)
    try:
        given = [matcher for text in texts for matcher in read_label_matchers(text)]
    except ValueError as error:
        raise Invalid(parameter, f'{error}. Write one such as team="db".') from None
    if len(given) > MOST_MATCHERS:
        raise Invalid(parameter, f"Give at most {MOST_MATCHERS} matchers.")
    for matcher in given:
        _usable(parameter, matcher)
    return given


def receiver_filter() -> Callable[[str], bool]:
    """A receiver has one label, `name`."""
    given = label_matchers("receiver_matchers")
    if pattern := request.args.get("receiver"):
        given.append(LabelMatcher("name", "=~", pattern))
    tests = [(one.label, _usable("receiver", one).accepts) for one in given]
    return lambda name: all(accepts(name if label == "name" else "") for label, accepts in tests)


def _usable(parameter: str, given: LabelMatcher) -> Matcher:
    try:
        return as_matcher(given)
    except ValidationError as error:
        raise Invalid(parameter, describe_errors(error.messages)) from None


def _in_alertmanager_shape(response: Response) -> Response:
    """There, an error is a JSON string, and any bad input is a 400."""
    if response.status_code >= 400 and response.json:
        response.set_data(msgspec.json.encode(response.json["message"]))
        if response.status_code == 422:
            response.status_code = 400
    return response
