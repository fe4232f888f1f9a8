from marshmallow import Schema, fields

from api.context import actor, is_broker_up, runtime
from api.v1.common import optional_time, resource_blueprint
from app.access.roles import Permission
from app.base.fields import Choice, doc
from app.reports.checkup import Checkup, find_faults, run_checkup
from app.reports.status import StatusView, read_status
from app.resources.findings import CONFIGURATION, OK, PROBLEM, WARNING, Finding

blueprint = resource_blueprint("status", "How the installation is doing.")


class StatusWithProblems(StatusView):
    findings: list[Finding]
    problems: list[Finding]
    warnings: list[str]


class CallerSchema(Schema):
    name = fields.String()
    role = fields.String()
    permissions = fields.List(fields.String())


class SweepSchema(Schema):
    name = fields.String()
    epoch = fields.Integer(metadata=doc("How many runs have begun."))
    started_at = fields.DateTime()
    finished_at = fields.DateTime(metadata=doc("When a run last succeeded."))
    problem = fields.String(allow_none=True, metadata=doc("What the last run failed on."))
    worker = fields.String()


class EvaluatorSchema(Schema):
    enabled = fields.Boolean()
    evaluated_at = optional_time()
    seconds = fields.Float(allow_none=True, metadata=doc("How long its last run took."))
    worker = fields.String(allow_none=True)
    is_late = fields.Boolean(metadata=doc("No run for three intervals."))


class WorkerSchema(Schema):
    host = fields.String()
    process = fields.String()
    queues = fields.List(fields.String())
    seen_at = fields.DateTime()


class FindingSchema(Schema):
    subject = fields.String()
    state = Choice([OK, WARNING, PROBLEM])
    detail = fields.String()
    remedy = fields.String(allow_none=True)
    kind = fields.String(allow_none=True, metadata=doc("The kind of item to change."))
    name = fields.String(allow_none=True, metadata=doc("The item to change."))
    secret = fields.String(allow_none=True, metadata=doc("The secret that is missing."))


class StatusSchema(Schema):
    version = fields.String()
    now = fields.DateTime()
    caller = fields.Nested(CallerSchema)
    revision = fields.Integer(metadata=doc("Of the configuration."))
    findings = fields.List(
        fields.Nested(FindingSchema), metadata=doc("The checkup's problems, then its warnings.")
    )
    problems = fields.List(fields.Nested(FindingSchema), metadata=doc("Only its problems."))
    warnings = fields.List(
        fields.String(), metadata=doc("Its warnings, and the configuration's problems, as text.")
    )
    alerts_firing = fields.Dict(fields.String(), fields.Integer())
    deliveries_pending = fields.Integer()
    oldest_pending_at = optional_time()
    evaluator = fields.Nested(EvaluatorSchema)
    workers = fields.List(fields.Nested(WorkerSchema))
    sweeps = fields.List(fields.Nested(SweepSchema))


class CheckupSchema(Schema):
    findings = fields.List(fields.Nested(FindingSchema))
    settled = fields.Boolean(metadata=doc("Every worker has reported on this configuration."))


@blueprint.route("")
@blueprint.needs(Permission.VIEW)
@blueprint.response(200, StatusSchema)
def get_status() -> StatusWithProblems:
    """Show the installation's status, and who the caller is."""
    findings = find_faults(runtime(), actor(), is_broker_up())
    return {
        **read_status(runtime(), actor()),
        "findings": findings,
        "problems": [one for one in findings if one.state == PROBLEM],
        "warnings": [one.sentence for one in findings if _is_warning(one)],
    }


def _is_warning(finding: Finding) -> bool:
    return finding.state == WARNING or finding.subject in (CONFIGURATION, "secrets", "programs")


@blueprint.route("/checkup")
@blueprint.needs(Permission.VIEW)
@blueprint.response(200, CheckupSchema)
def get_checkup() -> Checkup:
    """Check servers, workers, secrets and programs, and say how to fix each."""
    return run_checkup(runtime(), actor(), is_broker_up())
