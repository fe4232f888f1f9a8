"""Previews that a form shows while it is being filled in. None of them changes anything."""

from collections.abc import Callable
from datetime import timedelta
from functools import wraps
from typing import Any

from flask import Blueprint, request
from marshmallow import ValidationError

from api.console.context import Answer, actor, call, fragment
from api.console.editing import posted_form
from api.console.silences import problem_in, scope_in
from app.access.roles import Permission
from app.alerts.silences import preview_silence
from app.backtest.service import backtest
from app.base.errors import Conflict, Invalid, TooLarge, Unavailable
from app.base.fields import Text
from app.config_files.document import SECTIONS
from app.delivery.preview import preview
from app.domain.events.model import FIRING
from app.domain.policies.silence_request import ScopeSchema
from app.rules.shadow import shadow_report
from app.rules.trial import try_condition

blueprint = Blueprint("trials", __name__, url_prefix="/trials")

PERIOD = timedelta(days=7)


def _showing_problems(route: Callable[..., Answer]) -> Callable[..., Answer]:
    """Invalid input is normal while someone types, so show the error with status 200."""

    @wraps(route)
    def tried(**parameters: Any) -> Answer:
        try:
            return route(**parameters)
        except (ValidationError, Invalid) as error:
            return fragment("parts/problem.html", problem=problem_in(error))
        except (Conflict, TooLarge, Unavailable) as error:
            return fragment("parts/problem.html", problem=str(error))

    return tried


@blueprint.post("/rule")
@_showing_problems
def rule() -> Answer:
    actor().require(Permission.CONFIGURE)
    texts = posted_form("rules").texts
    trial = None
    if when := Text(10_000).deserialize(texts.get("when", "")).strip():
        runs_job = texts.get("action.kind", "notify") != "notify"
        reach = {"on": texts.get("on") or FIRING, "sources": texts.get("sources", "").split()}
        trial = call(try_condition, when, runs_job=runs_job, **reach)
    return fragment("parts/matches.html", trial=trial)


@blueprint.post("/backtest")
@_showing_problems
def rule_backtest() -> Answer:
    actor().require(Permission.CONFIGURE)
    spec = posted_form("rules").spec()
    # Validate the rule alone first, so that an error names its field.
    SECTIONS["rules"].validate(SECTIONS["rules"].kind.load(spec))
    return fragment("parts/backtest.html", report=call(backtest, {"rules": [spec]}, PERIOD, False))


@blueprint.get("/shadow/<name:name>")
def shadow(name: str) -> Answer:
    return fragment("parts/shadow.html", report=call(shadow_report, name, PERIOD))


@blueprint.post("/silence")
@_showing_problems
def silence() -> Answer:
    if not request.form.get("matchers", "").strip() and "everything" not in request.form:
        return fragment("parts/covered.html", covered=None)
    matchers = ScopeSchema().load(scope_in(request.form))["matchers"]
    return fragment("parts/covered.html", covered=call(preview_silence, matchers))


@blueprint.post("/wording/<name:name>")
@_showing_problems
def wording(name: str) -> Answer:
    template = Text(10_000).deserialize(request.form.get("template", "")).strip()
    return fragment("parts/wording.html", notice=call(preview, name, template))
