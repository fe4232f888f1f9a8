"""Tries the source in a form on a body, before it is saved."""

from flask import Blueprint, request
from marshmallow import ValidationError

from api.console.context import Answer, actor, call, fragment
from api.console.form_words import describe_in_console_words
from api.console.item_forms import posted_form
from api.v1.common import Id
from app.access.roles import Permission
from app.base.errors import Invalid
from app.intake.trial import try_source

blueprint = Blueprint("source_trial", __name__)


@blueprint.post("/trials/source")
def source() -> Answer:
    actor().require(Permission.CONFIGURE)
    event = request.form.get("tried_event", "").strip()
    try:
        spec = posted_form("sources").spec()
        # A new source may have no name yet, and a trial needs no token.
        spec = {field: value for field, value in spec.items() if field != "token_ref"}
        spec["name"] = spec.get("name") or "trial"
        body = request.form.get("tried_body", "").strip() or None
        trial = call(try_source, spec, body=body, event_id=_event_id(event) if event else None)
    except ValidationError as error:
        return fragment("parts/problem.html", problem=describe_in_console_words(error.messages))
    except Invalid as error:
        problem = describe_in_console_words({error.field: error.problem})
        return fragment("parts/problem.html", problem=problem)
    return fragment("parts/source_trial.html", trial=trial)


def _event_id(text: str) -> int:
    try:
        return int(Id().deserialize(text))
    except ValidationError:
        raise Invalid("event", "Give the event's number, such as 41.") from None
