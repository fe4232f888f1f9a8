import re
from dataclasses import asdict
from typing import Any

from flask import Blueprint, request
from marshmallow import Schema, ValidationError

from api.console.context import Answer, actor, call, done, page, pages_of, query_of
from api.console.searching import telling_labels
from api.v1.common import Id
from api.v1.silences import SilenceQuerySchema
from app.access.roles import Permission
from app.alerts import silences as service
from app.alerts.service import AlertView, get_alert
from app.base.errors import Invalid
from app.base.fields import JsonObject, describe_errors
from app.domain.policies.matcher_notation import write_equalities
from app.domain.policies.silence_request import SilenceRequestSchema
from app.domain.search import parse_match
from app.store.paging import PageRequest

blueprint = Blueprint("silences", __name__)

DURATIONS = ("30m", "1h", "4h", "24h", "7d")
MOST_WIDER_SCOPES = 12

_LABELS = {"matchers": "Matchers", "for": "For", "starts_at": "Starting", "comment": "Comment"}


class _AlertSchema(Schema):
    alert = Id()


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
    alert_id = query_of(_AlertSchema()).get("alert")
    if alert_id is None:
        return _form(request.args)
    alert = call(get_alert, alert_id)
    exactly = write_equalities(_identity_of(alert))
    scopes = {"Only this alert": exactly, **_wider_than(alert)}
    return _form({"matchers": exactly, **request.args}, scopes=scopes)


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
    if call(service.end_silence, silence_id)["cancelled"]:
        return done(f"Cancelled silence {silence_id}. It had not begun.")
    return done(f"Ended silence {silence_id}. Alerts that still fire will now notify.")


def scope_in(form: Any) -> JsonObject:
    try:
        matchers = [asdict(matcher) for matcher in parse_match(form.get("matchers", ""))]
    except ValidationError as error:
        raise ValidationError(error.messages, "matchers") from None
    is_meant = "everything" in form
    if not matchers and not is_meant:
        raise Invalid("Matchers", "Enter at least one, such as host=web-01.")
    return {"matchers": matchers, "global": is_meant and not matchers, "confirm": is_meant}


def problem_in(error: ValidationError | Invalid) -> str:
    if isinstance(error, Invalid):
        return f"{_LABELS.get(error.field, error.field)}: {error.problem}"
    errors = (
        error.messages if isinstance(error.messages, dict) else {error.field_name: error.messages}
    )
    if "confirm" in errors:
        return (
            "No matcher requires a value, so these could silence every alert. Check their spelling,"
            " or tick the box if you mean that."
        )
    return describe_errors({_LABELS.get(name, name): one for name, one in errors.items()})


def _identity_of(alert: AlertView) -> dict[str, str]:
    """What no other alert has, now or later. The labels in its subject make that readable."""
    subject = set(re.split("[ /]", alert["subject"])) | set(alert["subject"].split())
    labels = {
        f"labels.{name}": one for name, one in alert["labels"].items() if one in subject - {""}
    }
    place = (
        {} if alert["fingerprint"] and (labels or not alert["host"]) else {"host": alert["host"]}
    )
    return {
        "name": alert["name"],
        **dict(list(labels.items())[:3]),
        **place,
        "source": alert["source"],
        "fingerprint": alert["fingerprint"],
    }


def _wider_than(alert: AlertView) -> dict[str, str]:
    """The matchers of each choice, by its label."""
    name = {"name": alert["name"]}
    host = {"host": alert["host"]} if alert["host"] else {}
    scopes = {f"Every {alert['name']}": name}
    for field, value in list((host | telling_labels(alert)).items())[:MOST_WIDER_SCOPES]:
        scopes[f"… with {write_equalities({field: value})}"] = name | {field: value}
    if host:
        scopes[f"Every alert on {alert['host']}"] = host
    return {label: write_equalities(scope) for label, scope in scopes.items()}


def _form(given: Any, problem: str | None = None, scopes: dict[str, str] | None = None) -> str:
    return page(
        "silence_form.html", given=given, problem=problem, durations=DURATIONS, scopes=scopes
    )
