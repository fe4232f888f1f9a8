"""Who is on call now, and each rota's calendar and overrides."""

from datetime import date, timedelta
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

from flask import Blueprint, request
from marshmallow import Schema, ValidationError, fields

from api.console.context import Answer, actor, call, done, page, pages_of, query_of
from api.console.item_state import state_of
from api.console.rota_calendar import SPAN, days_from, midnight_of, monday_of
from api.context import runtime
from app.access.roles import Permission
from app.base.errors import Invalid
from app.base.fields import describe_errors
from app.base.local_time import moment_of
from app.domain.rotas.rota import LocalTime, check_year
from app.resources.service import ItemView
from app.rotas import overrides, service
from app.rotas.overrides import OverrideRequestSchema
from app.rotas.people import why_not_for
from app.store.paging import PageRequest
from app.store.runtime import UnitOfWork

blueprint = Blueprint("rotas", __name__)

_COLOURS = 6


class _CalendarQuerySchema(Schema):
    week = fields.Date(validate=check_year)


class _LocalPeriodSchema(Schema):
    starts_at = LocalTime("In the rota's zone.")
    ends_at = LocalTime("In the rota's zone.")


@blueprint.get("/on-call")
def on_call() -> Answer:
    return page("on_call.html", own=call(service.own_person_name), **pages_of("rotas", "people"))


@state_of("rotas")
def _calendar_and_overrides(rota: ItemView) -> dict[str, object]:
    name, zone = rota["name"], ZoneInfo(rota["timezone"])
    config, now = runtime().current_config(), runtime().run(UnitOfWork.now)
    today: date = now.astimezone(zone).date()
    first = monday_of(query_of(_CalendarQuerySchema()).get("week", today))
    # With the week before and after, so that "take this shift" offers all of it.
    margin = timedelta(weeks=1)
    period = midnight_of(first - margin, zone), midnight_of(first + SPAN + margin, zone)
    shifts = call(service.list_shifts_of_rota, name, *period)
    if shifts["next_since"] is not None:
        period = midnight_of(first, zone), midnight_of(first + SPAN, zone)
        shifts = call(service.list_shifts_of_rota, name, *period)
    names = sorted(config.roster.timetables[name].people)
    people = config.roster.people
    return {
        "zone": zone,
        "today": today,
        "days": days_from(first, zone, shifts["items"]),
        "cut_at": shifts["next_since"],
        "earlier": first - SPAN,
        "later": first + SPAN,
        "colours": {person: number % _COLOURS for number, person in enumerate(names)},
        "overrides": call(overrides.list_overrides, name, PageRequest(1000))["items"],
        "own": call(service.own_person_name),
        "choices": sorted(one for one in people if why_not_for(actor(), people[one]) is None),
    }


@blueprint.post("/rotas/<name:name>/overrides")
def add_override(name: str) -> Answer:
    actor().require(Permission.RESPOND)
    zone = service.rotas.find(runtime().current_config(), name).zone
    given = {key: text for key, text in request.form.items() if text and key != "csrf"}
    try:
        period = _LocalPeriodSchema().load(given, unknown="exclude")
        exact = {field: moment_of(local, zone).isoformat() for field, local in period.items()}
        made = call(overrides.create_override, name, OverrideRequestSchema().load(given | exact))
    except (ValidationError, Invalid) as error:
        problem = str(error) if isinstance(error, Invalid) else describe_errors(error.messages)
        return done(problem, f"/rotas/{name}?{urlencode(given)}", sort="problem")
    return done(f"Added an override for {made['person']}.", f"/rotas/{name}")


@blueprint.post("/rotas/<name:name>/overrides/<id:override_id>/delete")
def delete_override(name: str, override_id: int) -> Answer:
    call(overrides.delete_override, name, override_id)
    return done(f"Deleted override {override_id}.", f"/rotas/{name}")
