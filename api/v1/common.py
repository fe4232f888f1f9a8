"""Schemas and conventions that every resource shares."""

from typing import Any

from marshmallow import Schema, fields, post_load, validate

from api.blueprint import Blueprint
from app.base.fields import doc
from app.store.paging import PageRequest

_PAGING = ("limit", "cursor", "count")


def resource_blueprint(name: str, description: str) -> Blueprint:
    return Blueprint(name, __name__, url_prefix=f"/api/v1/{name}", description=description)


class Id(fields.Integer):
    def __init__(self, **options: Any) -> None:
        super().__init__(validate=validate.Range(0, 2**63 - 1), **options)


class PageQuerySchema(Schema):
    """Loads into `page`, and `filters` for whatever fields a subclass adds."""

    limit = fields.Integer(load_default=PageRequest.limit, validate=validate.Range(1, 1000))
    cursor = Id(metadata=doc("The previous page's next_cursor."))
    count = fields.Boolean(load_default=False, metadata=doc("Add an exact total."))

    @post_load
    def _split(self, values: dict[str, Any], **_: Any) -> dict[str, Any]:
        page = PageRequest(**{one: values.pop(one) for one in _PAGING if one in values})
        return {"page": page, "filters": values}


def page_of(name: str, item: fields.Field[Any], **more: fields.Field[Any]) -> type[Schema]:
    page = {
        "items": fields.List(item, required=True, metadata=doc("Newest first.")),
        "next_cursor": fields.String(required=True, allow_none=True),
        "total": fields.Integer(),
        **more,
    }
    return type(f"{name}PageSchema", (Schema,), page)


class ActionSchema(Schema):
    allowed = fields.Boolean(required=True)
    reason = fields.String(required=True, allow_none=True)


def actions_field() -> fields.Dict:
    described = doc("What this caller may do with it now, and why not.")
    return fields.Dict(fields.String(), fields.Nested(ActionSchema), metadata=described)


def optional_time(**options: Any) -> fields.DateTime:
    return fields.DateTime(allow_none=True, **options)


def managed_fields() -> dict[str, fields.Field[Any]]:
    return {
        "managed_by": fields.String(allow_none=True, metadata=doc("The file that applied it.")),
        "warnings": fields.List(fields.String()),
    }


class UnreadableSchema(Schema):
    """A stored item that no longer validates."""

    name = fields.String(required=True)
    unreadable = fields.String(required=True, metadata=doc("What is wrong with it."))
    stored = fields.Dict(required=True, metadata=doc("Its fields, as they are stored."))
    managed_by = managed_fields()["managed_by"]
    actions = actions_field()
