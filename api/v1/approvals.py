from typing import Any

from marshmallow import Schema, fields

from api.context import actor, runtime
from api.v1.common import (
    PageQuerySchema,
    actions_field,
    optional_time,
    page_of,
    resource_blueprint,
)
from app.access.roles import Permission
from app.base.fields import Choice, VariantField, doc
from app.domain.jobs.approval import ApprovalState
from app.domain.jobs.states import JobState
from app.domain.runbooks.run import STORED_ACTIONS
from app.jobs import approvals as service
from app.jobs.approvals import ApprovalView, LinkView
from app.store.paging import Page

blueprint = resource_blueprint("approvals", "Jobs that wait for a person to approve them.")


class ApprovalSchema(Schema):
    id = fields.Integer(metadata=doc("The same as its job's."))
    state = Choice(ApprovalState)
    job_id = fields.Integer()
    job_state = Choice(JobState)
    started_by = fields.String()
    rule = fields.String(allow_none=True)
    alert_id = fields.Integer(allow_none=True)
    event_id = fields.Integer(allow_none=True)
    will_run = fields.String()
    folder = fields.String()
    commit = fields.String(allow_none=True, metadata=doc("The git commit that will run."))
    env = fields.Dict(fields.String(), fields.String(), metadata=doc("Secrets are only named."))
    waiting_reason = fields.String(
        allow_none=True, metadata=doc("Why its job would still wait after an approval.")
    )
    action = VariantField(STORED_ACTIONS)
    plan = fields.Dict(allow_none=True, metadata=doc("For an apply: counts and resources."))
    created_at = fields.DateTime()
    expires_at = fields.DateTime()
    decided_at = optional_time()
    decided_by = fields.String(allow_none=True)
    reason = fields.String(allow_none=True)
    actions = actions_field()


class ApprovalQuerySchema(PageQuerySchema):
    state = Choice(ApprovalState)


class LinkSchema(Schema):
    url = fields.String()


@blueprint.route("")
@blueprint.needs(Permission.VIEW)
@blueprint.arguments(ApprovalQuerySchema, location="query")
@blueprint.response(200, page_of("Approval", fields.Nested(ApprovalSchema)))
def list_approvals(query: dict[str, Any]) -> Page[ApprovalView]:
    """List approvals."""
    return service.list_approvals(runtime(), actor(), **query)


@blueprint.route("/<id:approval_id>")
@blueprint.needs(Permission.VIEW, 404)
@blueprint.response(200, ApprovalSchema)
def get_approval(approval_id: int) -> ApprovalView:
    """Show an approval."""
    return service.get_approval(runtime(), actor(), approval_id)


@blueprint.route("/<id:approval_id>/link")
@blueprint.needs(Permission.APPROVE, 404)
@blueprint.response(200, LinkSchema)
def get_link(approval_id: int) -> LinkView:
    """Show the link with which anyone can decide this approval."""
    return service.get_link(runtime(), actor(), approval_id)


@blueprint.route("/<id:approval_id>/approve", methods=["POST"])
@blueprint.needs(Permission.APPROVE, 404, 409)
@blueprint.response(200, ApprovalSchema)
def approve(approval_id: int) -> ApprovalView:
    """Let the job start. A stale plan, silence or inhibition refuses this, and leaves it open."""
    return service.approve(runtime(), actor(), approval_id)


@blueprint.route("/<id:approval_id>/reject", methods=["POST"])
@blueprint.needs(Permission.APPROVE, 404, 409)
@blueprint.response(200, ApprovalSchema)
def reject(approval_id: int) -> ApprovalView:
    """Cancel the job."""
    return service.reject(runtime(), actor(), approval_id)
