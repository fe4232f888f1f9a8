from typing import Any

from flask import Blueprint, request
from marshmallow import ValidationError

from api.console.context import Answer, actor, call, done, page, pages_of, query_of
from api.v1.silences import SilenceQuerySchema
from app.access.roles import Permission
from app.alerts import silences as service
from app.base.errors import Invalid
from app.base.fields import JsonObject, describe_errors
from app.domain.policies.matcher_notation import read_matcher
from app.domain.policies.silence_request import SilenceRequestSchema
from app.store.paging import PageRequest

blueprint = Blueprint("silences", __name__)

DURATIONS = ("30m", "1h", "4h", "24h", "7d")


@blueprint.get("/silences")
def silences() -> Answer:
    query = query_of(SilenceQuerySchema(exclude=["limit", "count"]))
    state = query["filters"].get("state")
    by_state = {
        one: call(service.list_silences, one, query["page"] if state else PageRequest(20))
        for one in ([state] if state else ("active", "scheduled", "expired"))
    }
    return page("silences.html", by_state=by_state, **pages_of("windows"))


@blueprint.get("/new/silence")
def new_silence() -> Answer:
    return _form(request.args)


@blueprint.post("/new/silence")
def create_silence() -> Answer:
    actor().require(Permission.RESPOND)
    form = request.form
    try:
        wanted = {
            **scope_in(form),
            "for": form.get("for", ""),
            "comment": form.get("comment", ""),
            "starts_at": f"{form['starts_at']}{form.get('offset') or 'Z'}"
            if form.get("starts_at")
            else None,
        }
        silence = call(service.create_silence, SilenceRequestSchema().load(wanted))
    except (ValidationError, Invalid) as error:
        return _form(form, problem_in(error)), 422
    return done(f"Silence {silence['id']} is {silence['state']}.", "/silences")


@blueprint.post("/silences/<id:silence_id>/end")
def end_silence(silence_id: int) -> Answer:
    call(service.end_silence, silence_id)
    return done(f"Ended silence {silence_id}. Alerts that still fire will now notify.")


def scope_in(form: Any) -> JsonObject:
    lines = filter(str.strip, form.get("matchers", "").split("\n"))
    matchers = [read_matcher(line) for line in lines]
    is_meant = "everything" in form
    if not matchers and not is_meant:
        raise Invalid("matchers", "Enter at least one matcher, such as host=web-01.")
    return {"matchers": matchers, "global": is_meant and not matchers, "confirm": is_meant}


def problem_in(error: ValidationError | Invalid) -> str:
    if isinstance(error, Invalid):
        return str(error)
    if "confirm" in error.messages:
        return (
            "No matcher requires a value, so these could silence every alert. Check their spelling,"
            " or tick the box if you mean that."
        )
    return describe_errors(error.messages)


def _form(given: Any, problem: str | None = None) -> str:
    return page("silence_form.html", given=given, problem=problem, durations=DURATIONS)
