"""The page behind an approval link. Chat apps fetch links to preview them, so a GET is safe."""

from flask import Blueprint, Response, request

from api.context import caller_address, runtime
from api.link_pages import LARGEST_FORM, link_page
from app.access.roles import Actor
from app.base.clock import label_utc
from app.base.errors import Conflict, DomainError, NotFound
from app.domain.jobs.approval import ApprovalState
from app.jobs import approvals as service

blueprint = Blueprint("approval_page", __name__, template_folder="templates")
blueprint.add_app_template_filter(label_utc)

LONGEST_NAME = 100

_DECISIONS = {"approve": service.approve, "reject": service.reject}


@blueprint.route("/approve/<id:approval_id>/<token>", methods=["GET", "POST"])
def approval_page(approval_id: int, token: str) -> Response:
    holder = service.link_holder(runtime(), approval_id, token)
    if request.method == "POST":
        return _decide(holder, approval_id)
    return _page(service.get_approval(runtime(), holder, approval_id))


@blueprint.errorhandler(DomainError)
def _failed(error: DomainError) -> Response:
    return _page(None, str(error), 404 if isinstance(error, NotFound) else 503)


def _decide(holder: Actor, approval_id: int) -> Response:
    request.max_content_length = LARGEST_FORM
    decide = _DECISIONS.get(request.form.get("decision", ""))
    if decide is None:
        approval = service.get_approval(runtime(), holder, approval_id)
        return _page(approval, "Choose Approve or Reject.", 400)
    try:
        return _page(decide(runtime(), holder, approval_id, **_about_decider()), is_decider=True)
    except Conflict as refusal:
        approval = service.get_approval(runtime(), holder, approval_id)
        # A link that is used or expired shows a notice, not an error.
        is_pending = approval["state"] == ApprovalState.PENDING
        return _page(approval, str(refusal), 409) if is_pending else _page(approval)


def _about_decider() -> dict[str, str]:
    name = "".join(filter(str.isprintable, request.form.get("name", "")))[:LONGEST_NAME]
    return {
        "address": str(caller_address()),
        "claimed_name": name,
    }


def _page(
    approval: service.ApprovalView | None,
    problem: str | None = None,
    status: int = 200,
    is_decider: bool = False,
) -> Response:
    return link_page(
        "approval.html", status, approval=approval, problem=problem, is_decider=is_decider
    )
