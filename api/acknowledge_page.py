"""The page behind the link in a message to a person. Apps fetch links, so a GET is safe."""

from flask import Blueprint, Response, request

from api.context import runtime
from api.errors import status_of
from api.link_pages import LARGEST_FORM, link_page
from app.alerts import page_answers as service
from app.base.errors import DomainError
from app.domain.channels.page_links import ACKNOWLEDGE_PATH

blueprint = Blueprint("acknowledge_page", __name__, template_folder="templates")

_TEMPLATE = "acknowledge.html"


@blueprint.route(f"{ACKNOWLEDGE_PATH}/<token>", methods=["GET", "POST"])
def acknowledge_page(token: str) -> Response:
    page_id = service.page_of_link(runtime(), token)
    if request.method != "POST":
        return _page(page_id)
    request.max_content_length = LARGEST_FORM
    match request.form.get("action"):
        case "acknowledge":
            count = service.acknowledge_page(runtime(), page_id, "from the link in their message")
            return _page(page_id, done="acknowledged", count=count)
        case "silence":
            return _page(page_id, done="silenced", count=service.silence_page(runtime(), page_id))
    return _page(page_id, 400, problem="Nothing was done. Press one of the buttons.")


@blueprint.errorhandler(DomainError)
def _failed(error: DomainError) -> Response:
    status = 410 if isinstance(error, service.LinkExpired) else status_of(error)
    return link_page(_TEMPLATE, status, page=None, problem=str(error), is_temporary=status >= 500)


def _page(page_id: int, status: int = 200, **result: object) -> Response:
    return link_page(_TEMPLATE, status, page=service.read_page(runtime(), page_id), **result)
