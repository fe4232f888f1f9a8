from typing import Any

from marshmallow import Schema, fields

from api.blueprint import Blueprint
from api.context import actor, runtime
from api.v1.common import PageQuerySchema, optional_time, page_of
from api.v1.deliveries import DeliverySchema
from app.access.roles import Permission
from app.base.fields import Name, doc
from app.reports import paging
from app.reports.paging import AlertPaging
from app.store.delivery_status import DeliveryView
from app.store.paging import Page

blueprint = Blueprint(
    "pages", __name__, url_prefix="/api/v1", description="Who was paged, and why."
)


class PersonQuerySchema(Schema):
    person = Name(metadata=doc("By default, the person whom the caller is linked to."))


class PagesQuerySchema(PersonQuerySchema, PageQuerySchema):
    pass


class FiredStepSchema(Schema):
    at = fields.DateTime()
    event_id = fields.Integer()
    by = fields.String(metadata=doc("The escalation and step, or the rule."))
    found = fields.Dict(fields.String(), fields.String(), metadata=doc("Why, by person."))
    missing = fields.List(fields.String(), metadata=doc("What led to no one."))


class UpcomingPageSchema(Schema):
    at = fields.DateTime()
    text = fields.String()
    people = fields.List(fields.String(), metadata=doc("Unless a rota changes before then."))


class PagingReasonSchema(Schema):
    at = optional_time()
    text = fields.String()


class PagingAnswerSchema(Schema):
    person = fields.String()
    paged = fields.Boolean(metadata=doc("Whether a page to them was delivered."))
    summary = fields.String()
    reasons = fields.List(fields.Nested(PagingReasonSchema))


class AlertPagingSchema(Schema):
    steps = fields.List(fields.Nested(FiredStepSchema), metadata=doc("As each was recorded."))
    pages = fields.List(fields.Nested(DeliverySchema))
    next = fields.List(
        fields.Nested(UpcomingPageSchema), metadata=doc("What follows unless someone responds.")
    )
    answer = fields.Nested(PagingAnswerSchema, allow_none=True)


@blueprint.route("/pages")
@blueprint.needs(Permission.VIEW)
@blueprint.arguments(PagesQuerySchema, location="query")
@blueprint.response(200, page_of("PersonalPage", fields.Nested(DeliverySchema)))
def list_pages(query: dict[str, Any]) -> Page[DeliveryView]:
    """List the pages to one person."""
    return paging.list_pages(runtime(), actor(), query["filters"].get("person"), query["page"])


@blueprint.route("/alerts/<id:alert_id>/pages")
@blueprint.needs(Permission.VIEW, 404)
@blueprint.arguments(PersonQuerySchema, location="query")
@blueprint.response(200, AlertPagingSchema)
def explain_paging(query: dict[str, str], alert_id: int) -> AlertPaging:
    """Show whom an alert paged, what is next, and why one person was paged or was not."""
    return paging.explain_paging(runtime(), actor(), alert_id, query.get("person"))
