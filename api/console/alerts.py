from contextlib import suppress

from flask import Blueprint, request
from marshmallow import Schema, fields, validate

from api.console.context import Answer, actor, call, done, page, query_of
from api.v1.alerts import NoteSchema
from api.v1.common import Id
from app.access.roles import Permission
from app.alerts import service
from app.base.errors import Conflict, NotFound
from app.base.fields import Choice, Text
from app.domain.events.severity import RANK
from app.reports.explanation import explain_event
from app.reports.story import deciding_event, story_of
from app.reports.timeline import alert_timeline
from app.reports.triage import AlertList, read_alert_list, read_attention
from app.store.paging import PageRequest

blueprint = Blueprint("alerts", __name__)

PAGE_SIZE = 50
# How many alerts the second and third sections show when all three are on one page.
PREVIEW_SIZE = 15
MOST_AT_ONCE = 200


class FilterSchema(Schema):
    show = Choice(["attention", AlertList.QUIET, AlertList.HISTORY])
    text = Text(200)
    severity = Choice(RANK)
    source = Text()
    host = Text()
    before = Id()
    # True if the previous page ended within the critical alerts, which come first.
    among_critical = fields.Boolean()


@blueprint.get("/alerts")
def alerts() -> Answer:
    filters = query_of(FilterSchema())
    show, before = filters.pop("show", None), filters.pop("before", None)
    among_critical = filters.pop("among_critical", before is None)
    sections = {}
    if show in (None, "attention"):
        sections["attention"] = call(read_attention, filters, PAGE_SIZE, before, among_critical)
    for list_name in (AlertList.QUIET, AlertList.HISTORY):
        if show in (None, list_name):
            sections[list_name] = call(
                read_alert_list, list_name, filters, PAGE_SIZE if show else PREVIEW_SIZE, before
            )
    searching = [
        list_name for list_name, one in sections.items() if one["next_cursor"] and not one["items"]
    ]
    return page("alerts.html", sections=sections, searching=searching, filters=filters, show=show)


@blueprint.get("/alerts/<id:alert_id>")
def alert(alert_id: int) -> Answer:
    before = query_of(FilterSchema(only=["before"])).get("before")
    timeline = call(alert_timeline, alert_id, PageRequest(100, before))
    deciding = deciding_event(timeline["items"][::-1])
    return page(
        "alert.html",
        alert=call(service.get_alert, alert_id),
        story=story_of(timeline["items"][::-1]),
        earlier=timeline["next_cursor"],
        explanation=deciding and call(explain_event, deciding["id"]),
    )


@blueprint.post("/alerts/<id:alert_id>/acknowledge")
def acknowledge(alert_id: int) -> Answer:
    return done(f"Acknowledged {call(service.acknowledge_alert, alert_id, _note())['name']}.")


@blueprint.post("/alerts/<id:alert_id>/close")
def close(alert_id: int) -> Answer:
    return done(f"Closed {call(service.close_alert, alert_id, _note())['name']}.")


@blueprint.post("/alerts/acknowledge")
def acknowledge_several() -> Answer:
    actor().require(Permission.RESPOND)
    length = validate.Length(1, MOST_AT_ONCE, error="Select at least one alert first.")
    ids = fields.List(Id(), validate=length).deserialize(request.form.getlist("id"))
    count = 0
    for alert_id in ids:
        # It may have resolved, or been acknowledged, since the page was loaded.
        with suppress(Conflict, NotFound):
            call(service.acknowledge_alert, alert_id, "")
            count += 1
    return done(f"Acknowledged {count} of {len(ids)}.")


def _note() -> str:
    return str(NoteSchema().load({"note": request.form.get("note", "")})["note"])
