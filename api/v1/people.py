from typing import Any

from flask import Response
from marshmallow import Schema, fields

from api.blueprint import Blueprint
from api.context import actor, runtime
from api.v1.common import actions_field, optional_time, resource_blueprint
from api.v1.configuration import ConfigurationRoutes
from api.v1.deliveries import DeliverySchema
from api.v1.rotas import PeriodQuerySchema, ShiftListSchema
from app.access.roles import Permission
from app.base.fields import Choice, doc
from app.delivery.contacts.service import ContactState
from app.rotas import feeds
from app.rotas import people as service
from app.rotas.feeds import FeedView
from app.rotas.people import ContactsView
from app.rotas.service import ShiftList, list_shifts_of_person
from app.store.delivery_status import DeliveryView

blueprint = resource_blueprint("people", "Who can be paged, and how.")
calendar_blueprint = Blueprint("calendar", __name__, description="Private calendar feeds.")


class ContactStatusSchema(Schema):
    channel = fields.String()
    state = Choice(ContactState, metadata=doc("By its last attempt, unless its channel is off."))
    pending = fields.Integer()
    last_error = fields.String(allow_none=True, metadata=doc("Cleared by the next success."))
    last_error_at = optional_time()
    last_delivered_at = optional_time()


ConfigurationRoutes(
    blueprint,
    service.people,
    details={
        "on_call_for": fields.List(fields.String(), metadata=doc("The rotas that have them now.")),
        "feed_created_at": optional_time(metadata=doc("Null if they have no calendar feed.")),
        "contact_status": fields.List(
            fields.Nested(ContactStatusSchema), metadata=doc("In the order of the contacts.")
        ),
    },
)


class NewContactsSchema(Schema):
    contacts = fields.List(fields.Dict(), required=True, metadata=doc("As in a person."))


class OwnContactsSchema(NewContactsSchema):
    channels = fields.Dict(metadata=doc("Those that the caller may use, and their addresses."))
    actions = actions_field()


class ContactChoiceSchema(Schema):
    contact = fields.Integer(strict=True, metadata=doc("Counted from 1. By default, all."))


class ContactTestsSchema(Schema):
    items = fields.List(fields.Nested(DeliverySchema))


class FeedSchema(Schema):
    url = fields.String(metadata=doc("It is shown only once."))


@blueprint.route("/<name:name>/contacts")
@blueprint.needs(Permission.RESPOND, 404, 409)
@blueprint.response(200, OwnContactsSchema)
def read_contacts(name: str) -> ContactsView:
    """Show one's own contacts. Anyone else's need configure."""
    return service.read_contacts(runtime(), actor(), name)


@blueprint.route("/<name:name>/contacts", methods=["PUT"])
@blueprint.needs(Permission.RESPOND, 400, 404, 409, 413)
@blueprint.arguments(NewContactsSchema)
@blueprint.response(200, OwnContactsSchema)
def replace_contacts(body: dict[str, Any], name: str) -> ContactsView:
    """Replace one's own contacts. Anyone else's need configure."""
    return service.replace_contacts(runtime(), actor(), name, body["contacts"])


@blueprint.route("/<name:name>/test", methods=["POST"])
@blueprint.needs(Permission.RESPOND, 400, 404, 409, 413)
@blueprint.arguments(ContactChoiceSchema, required=False)
@blueprint.response(201, ContactTestsSchema)
def test_contacts(body: dict[str, Any], name: str) -> dict[str, list[DeliveryView]]:
    """Queue a test message for one's own contacts. Anyone else's need configure."""
    return {"items": service.send_tests(runtime(), actor(), name, **body)}


@blueprint.route("/<name:name>/shifts")
@blueprint.needs(Permission.VIEW, 404, 409)
@blueprint.arguments(PeriodQuerySchema, location="query")
@blueprint.response(200, ShiftListSchema)
def list_shifts(query: dict[str, Any], name: str) -> ShiftList:
    """List a person's shifts in every rota."""
    return list_shifts_of_person(runtime(), actor(), name, **query)


@blueprint.route("/<name:name>/feed", methods=["POST"])
@blueprint.needs(Permission.RESPOND, 404, 409)
@blueprint.response(201, FeedSchema)
def replace_feed(name: str) -> FeedView:
    """Make the address of one's own calendar feed. The old one stops working."""
    return feeds.replace_feed(runtime(), actor(), name)


@blueprint.route("/<name:name>/feed", methods=["DELETE"])
@blueprint.needs(Permission.RESPOND, 404, 409)
@blueprint.response(204)
def delete_feed(name: str) -> None:
    """Turn off one's own calendar feed."""
    feeds.delete_feed(runtime(), actor(), name)


@calendar_blueprint.route("/calendar/<token>.ics")
@calendar_blueprint.may_answer(404, 409, 503)
@calendar_blueprint.doc(responses={200: {"description": "Done.", "content": {"text/calendar": {}}}})
def read_feed(token: str) -> Response:
    """A person's shifts, for a calendar program."""
    headers = {"Cache-Control": "no-store"}
    return Response(feeds.read_feed(runtime(), token), mimetype="text/calendar", headers=headers)
