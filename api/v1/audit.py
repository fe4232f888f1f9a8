from typing import Any

from marshmallow import Schema, fields

from api.context import actor, runtime
from api.v1.common import PageQuerySchema, page_of, resource_blueprint
from app.access import audit
from app.access.audit import AuditEntryView
from app.access.roles import Permission
from app.base.fields import Text
from app.store.paging import Page

blueprint = resource_blueprint(
    "audit", "What people changed. Entries are never changed or deleted."
)


class AuditEntrySchema(Schema):
    id = fields.Integer()
    at = fields.DateTime()
    actor = fields.String()
    action = fields.String()
    subject = fields.String()
    details = fields.Dict()


class AuditQuerySchema(PageQuerySchema):
    actor = Text()
    action = Text()
    subject = Text()


@blueprint.route("")
@blueprint.needs(Permission.VIEW)
@blueprint.arguments(AuditQuerySchema, location="query")
@blueprint.response(200, page_of("Audit", fields.Nested(AuditEntrySchema)))
def list_entries(query: dict[str, Any]) -> Page[AuditEntryView]:
    """List audit entries."""
    return audit.list_entries(runtime(), actor(), **query)
