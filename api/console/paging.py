"""A page may hold several lists. The URL's cursor belongs to the one that `of` names."""

from flask import request

from api.console.context import query_of
from api.v1.common import PageQuerySchema
from app.store.paging import PageRequest


def page_request(of: str, limit: int = 50) -> PageRequest:
    cursor = query_of(PageQuerySchema(only=["cursor"]))["page"].cursor
    return PageRequest(limit, cursor if request.args.get("of") == of else None)
