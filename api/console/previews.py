"""Previews that a form shows while it is being filled in. None of them changes anything."""

from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from functools import wraps
from typing import Any
from zoneinfo import ZoneInfo

from flask import Blueprint, request
from marshmallow import ValidationError, missing

from api.console.context import Answer, actor, call, fragment
from api.console.example_message import example_for_kind
from api.console.form_sections import channel_kind_in
from api.console.form_words import describe_in_console_words
from api.console.item_forms import posted_form
from api.console.silences import scope_in
from api.context import runtime
from app.access.roles import Permission
from app.alerts.silences import preview_silence
from app.backtest.service import backtest
from app.base.cron import DEFAULT_TIMEZONE, CronField, TimezoneField, cron_times, next_by_cron
from app.base.durations import format_elapsed
from app.base.errors import Conflict, Invalid, TooLarge, Unavailable
from app.base.fields import Text, fields_of
from app.config_files.document import SECTIONS
from app.domain.events.model import FIRING
from app.domain.jobs.schedule import Schedule
from app.domain.policies.silence_request import ScopeSchema
from app.domain.watches.heartbeat import Heartbeat
from app.rules.shadow import shadow_report
from app.rules.trial import try_condition
from app.store.runtime import UnitOfWork

blueprint = Blueprint("trials", __name__, url_prefix="/trials")

PERIOD = timedelta(days=7)
NEXT_TIMES = 3
_NEEDS_ZONE = "<p>Choose a time zone from the list to see the next times.</p>"


def _showing_problems(route: Callable[..., Answer]) -> Callable[..., Answer]:
    """Invalid input is normal while someone types, so show the error with status 200."""

    @wraps(route)
    def tried(**parameters: Any) -> Answer:
        try:
            return route(**parameters)
        except ValidationError as error:
            problem = describe_in_console_words(error.messages)
        except Invalid as error:
            problem = describe_in_console_words({error.field: error.problem})
        except (Conflict, TooLarge, Unavailable) as error:
            problem = str(error)
        return fragment("parts/problem.html", problem=problem)

    return tried


@blueprint.post("/rule")
@_showing_problems
def rule() -> Answer:
    actor().require(Permission.CONFIGURE)
    texts = posted_form("rules").texts
    trial, runs_job = None, texts.get("action.kind", "notify") != "notify"
    if when := Text(10_000).deserialize(texts.get("when", "")).strip():
        reach = {"on": texts.get("on") or FIRING, "sources": texts.get("sources", "").split()}
        trial = call(try_condition, when, runs_job=runs_job, **reach)
    return fragment("parts/matches.html", trial=trial, runs_job=runs_job)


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


@blueprint.post("/message")
@_showing_problems
def message() -> Answer:
    actor().require(Permission.CONFIGURE)
    template = Text(10_000).deserialize(request.form.get("template", "")).strip()
    timezone = TimezoneField().deserialize(request.form.get("timezone") or DEFAULT_TIMEZONE)
    example = example_for_kind(runtime(), channel_kind_in(request.form), template or None, timezone)
    return fragment("parts/wording.html", notice=example)


@blueprint.post("/schedule")
@_showing_problems
def schedule() -> Answer:
    if not (cron := request.form.get("cron", "").strip()):
        return ""
    CronField().deserialize(cron)
    if (zone := _posted_zone()) is None:
        return _NEEDS_ZONE
    times = [runtime().run(UnitOfWork.now)]
    for _ in range(NEXT_TIMES):
        times.append(next_by_cron(cron, zone, times[-1]))
    return _next_times(cron_times(cron, times[0]).explain(), times[1:], zone)


@blueprint.post("/interval")
@_showing_problems
def interval() -> Answer:
    return _times_of_interval("schedules", Schedule, "every", "if it is counted from now")


@blueprint.post("/period")
@_showing_problems
def period() -> Answer:
    return _times_of_interval("heartbeats", Heartbeat, "period", "if a ping comes now")


def _times_of_interval(section: str, model: type, field: str, assumption: str) -> Answer:
    written = next(one for one in posted_form(section).inputs if one.path == field).read()
    if written is missing:
        return ""
    every = fields_of(model)[field].deserialize(written)
    now = runtime().run(UnitOfWork.now)
    times = [now + every * number for number in range(1, NEXT_TIMES + 1)]
    meaning = f"Every {format_elapsed(every)}, {assumption}"
    zone = _posted_zone()
    return _NEEDS_ZONE if zone is None else _next_times(meaning, times, zone)


def _posted_zone() -> str | None:
    """None if it is wrong, which its own field says."""
    typed = request.form.get("timezone", "").strip()
    try:
        return str(TimezoneField().deserialize(typed or DEFAULT_TIMEZONE))
    except ValidationError:
        return None


def _next_times(meaning: str, times: Sequence[datetime], zone: str) -> Answer:
    local = [time.astimezone(ZoneInfo(zone)) for time in times]
    return fragment("parts/next_times.html", meaning=meaning, times=local, zone=zone)
