"""The parameters with which alerts and events are searched."""

from typing import Any

from marshmallow import post_load

from api.v1.common import PageQuerySchema
from app.domain.search import MatchField, MomentField, Search

_SEARCHING = ("match", "since", "until")


def take_search(values: dict[str, Any]) -> Search:
    return Search(**{one: values.pop(one) for one in _SEARCHING if one in values})


class SearchQuerySchema(PageQuerySchema):
    """Also loads into `search`."""

    match = MatchField()
    since = MomentField("First received then or later.")
    until = MomentField("First received then or earlier.")

    @post_load
    def _split(self, values: dict[str, Any], **options: Any) -> dict[str, Any]:
        return {"search": take_search(values), **super()._split(values, **options)}
