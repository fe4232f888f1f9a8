from contextlib import suppress

from flask import Blueprint, request
from marshmallow import ValidationError

from api.console.context import Answer, call, page, query_of
from api.console.searching import problem_with_search, read_page_search, typed_search
from api.v1.events import EventQuerySchema
from app.alerts import events as service
from app.base.errors import Invalid, NotFound
from app.domain.events.model import Outcome
from app.reports.explanation import explain_event
from app.store.paging import PageRequest

blueprint = Blueprint("events", __name__)


@blueprint.get("/events")
def events() -> Answer:
    form = {"typed": typed_search(request.args), "outcomes": list(Outcome)}
    try:
        searched = read_page_search()
        query = query_of(EventQuerySchema(only=["outcome", "alert_id", "cursor", "limit"]))
        listed = call(service.list_events, query["filters"], query["page"], searched.search)
    except (ValidationError, Invalid) as error:
        return page("events.html", searched=None, problem=problem_with_search(error), **form), 422
    return page(
        "events.html",
        events=listed,
        searched=searched,
        problem=None,
        page_size=PageRequest.limit,
        room=query["page"].limit - len(listed["items"]),
        **form,
    )


@blueprint.get("/events/<id:event_id>")
def event(event_id: int) -> Answer:
    explanation, raw = call(explain_event, event_id), None
    with suppress(NotFound):
        raw = call(service.get_raw_body, event_id)["body"]
    return page("event.html", explanation=explanation, event=explanation["event"], raw=raw)
