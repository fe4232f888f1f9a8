import json
from typing import Any

from marshmallow import Schema, fields

from api.context import actor, runtime
from api.v1.common import Id, optional_time, resource_blueprint
from api.v1.configuration import ConfigurationRoutes
from api.v1.events import ShapeSchema
from app.access.roles import Permission
from app.base.fields import Choice, HelpfulSchema, Name, doc
from app.domain.events.model import STATUSES
from app.domain.sources.kinds import SOURCE_KINDS
from app.intake.sources import sources
from app.intake.trial import MOST_SHOWN, Trial, try_source

blueprint = resource_blueprint("sources", "Senders, each with its own hook.")


class ConfirmationSchema(Schema):
    alert_id = fields.Integer()
    url = fields.String(metadata=doc("Open it to confirm. Tocsin never does."))


class SourceTrialRequestSchema(HelpfulSchema):
    source = Name(metadata=doc("Start from this source. By default, from a new generic one."))
    kind = Choice(SOURCE_KINDS)
    mapping = fields.Dict(allow_none=True, metadata=doc("In place of the source's own."))
    body = fields.Raw(metadata=doc("JSON, or its text. By default, the source's last request."))
    event_id = Id(metadata=doc("Try the request that carried this event."))


class TriedEventSchema(ShapeSchema):
    status = Choice(STATUSES)
    starts_at = optional_time()
    ends_at = optional_time()
    dropped = fields.List(fields.String(), metadata=doc("What could not be read, and why."))


class SourceTrialSchema(Schema):
    event_id = fields.Integer(allow_none=True, metadata=doc("Whose request was tried."))
    total = fields.Integer(metadata=doc("How many events the body gives."))
    events = fields.List(fields.Nested(TriedEventSchema), metadata=doc(f"The first {MOST_SHOWN}."))
    refused = fields.List(fields.String(), metadata=doc("Why the body, or an entry, is no event."))
    ignored = fields.String(allow_none=True, metadata=doc("Why an accepted body gives no alert."))


_CONFIGURERS_ONLY = doc("Shown only with the configure permission.")
ConfigurationRoutes(
    blueprint,
    sources,
    details={
        "hook_path": fields.String(metadata=_CONFIGURERS_ONLY),
        "signing_secret": fields.String(metadata=_CONFIGURERS_ONLY),
        "confirmations": fields.List(fields.Nested(ConfirmationSchema), metadata=_CONFIGURERS_ONLY),
        "dropped_alerts": fields.Integer(metadata=doc("For a log source: over its caps.")),
        "dropped_fields": fields.List(fields.String(), metadata=doc("Off its allow-list.")),
    },
)


@blueprint.route("/preview", methods=["POST"])
@blueprint.needs(Permission.CONFIGURE, 404)
@blueprint.arguments(SourceTrialRequestSchema)
@blueprint.response(200, SourceTrialSchema)
def preview_source(asked: dict[str, Any]) -> Trial:
    """Show the events that a mapping makes of a body. Nothing is saved or sent."""
    body = asked.get("body")
    return try_source(
        runtime(),
        actor(),
        {field: asked[field] for field in ("kind", "mapping") if field in asked},
        name=asked.get("source"),
        body=body if body is None or isinstance(body, str) else json.dumps(body),
        event_id=asked.get("event_id"),
    )
