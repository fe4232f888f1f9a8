from flask import Response

from api.context import runtime
from api.hooks import intake, read_post
from api.v2.common import (
    actor,
    answer,
    flag,
    given_token,
    label_matchers,
    new_blueprint,
    receiver_filter,
)
from app.access.roles import Actor
from app.alerts import alertmanager_alerts as service
from app.base.errors import NotFound, Unauthenticated
from app.domain.policies.label_matchers import as_matcher
from app.intake.alertmanager_posts import POSTING, post_as_actor, post_as_source

blueprint = new_blueprint("alerts")

POST_ENDPOINT = f"{blueprint.name}.post_alerts"


@blueprint.get("/alerts")
def list_alerts() -> Response:
    return answer(service.list_alerts(runtime(), actor(), _wanted()))


@blueprint.get("/alerts/groups")
def list_groups() -> Response:
    return answer(service.list_groups(runtime(), actor(), _wanted()))


@blueprint.post("/alerts")
def post_alerts() -> Response:
    caller = poster()
    post = read_post(given_token(), is_from_prometheus=True)
    if caller is None:
        post_as_source(intake(), post)
    else:
        post_as_actor(runtime(), intake(), caller, post)
    return Response(content_type="application/json")


def poster() -> Actor | None:
    """None if the token is a source's."""
    token = given_token()
    if intake().is_cached_token(token):
        return None
    try:
        caller = actor()
    except Unauthenticated as unknown:
        try:
            intake().check_token(token)
        except NotFound:
            raise unknown from None
        return None
    caller.require(POSTING)
    return caller


def _wanted() -> service.AlertFilter:
    """`unprocessed` and `muted` change nothing, since no alert is ever either."""
    return service.AlertFilter(
        matchers=[as_matcher(given) for given in label_matchers("filter")],
        wants_receiver=receiver_filter(),
        active=flag("active"),
        silenced=flag("silenced"),
        inhibited=flag("inhibited"),
    )
