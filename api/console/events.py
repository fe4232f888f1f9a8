from contextlib import suppress

from flask import Blueprint

from api.console.context import Answer, call, page, query_of
from api.v1.events import EventQuerySchema
from app.alerts import events as service
from app.base.errors import NotFound
from app.domain.events.model import Outcome
from app.reports.explanation import explain_event

blueprint = Blueprint("events", __name__)


@blueprint.get("/events")
def events() -> Answer:
    query = query_of(EventQuerySchema(exclude=["limit", "count"]))
    listed = call(service.list_events, **query)
    return page("events.html", events=listed, filters=query["filters"], outcomes=list(Outcome))


@blueprint.get("/events/<id:event_id>")
def event(event_id: int) -> Answer:
    explanation, raw = call(explain_event, event_id), None
    with suppress(NotFound):
        raw = call(service.get_raw_body, event_id)["body"]
    return page("event.html", explanation=explanation, event=explanation["event"], raw=raw)
