"""Where Twilio reports key presses and failures. Each request is signed with the auth token."""

from flask import Blueprint, Response, request

from api.context import runtime
from app.alerts import twilio_callbacks as service
from app.domain.channels.kinds.twilio import CALLBACK_PATH

blueprint = Blueprint("twilio_callbacks", __name__, url_prefix=CALLBACK_PATH)

LARGEST_CALLBACK = 16 * 1024
_PAGE = f"/pages/<int(max={2**63 - 1}):page_id>"


@blueprint.post(f"{_PAGE}/key")
def key_pressed(page_id: int) -> Response:
    return Response(service.take_key(runtime(), page_id, _callback()), mimetype="text/xml")


@blueprint.post(f"{_PAGE}/status")
def status_of_page(page_id: int) -> Response:
    service.note_status_of_page(runtime(), page_id, _callback())
    return Response(status=204)


@blueprint.post("/messages/<id:delivery_id>/status")
def status_of_message(delivery_id: int) -> Response:
    service.note_status_of_message(runtime(), delivery_id, _callback())
    return Response(status=204)


def _callback() -> service.Callback:
    request.max_content_length = LARGEST_CALLBACK
    return service.Callback(
        channel=request.args.get("channel", ""),
        path=request.full_path,
        form=request.form,
        signature=request.headers.get("X-Twilio-Signature", ""),
    )
