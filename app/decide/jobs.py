"""Creates a rule's job, and withdraws its approval when its alert resolves."""

from app.base.clock import format_moment
from app.decide.batch import BatchDecision
from app.decide.model import Input
from app.domain.alerts.model import Alert
from app.domain.events.model import FIRING, Event, Outcome
from app.domain.jobs.action import JobAction
from app.domain.jobs.model import APPROVAL_TTL, DRIFT_APPROVAL_TTL, JobSummary, NewJob, Origin
from app.domain.jobs.states import JobState
from app.domain.rules.guardrails import GuardrailResult
from app.domain.rules.model import Rule
from app.domain.runbooks.parameters import DoesNotFit
from app.domain.runbooks.run import RunPlan
from app.domain.sources.model import DRIFT_SOURCE

Verdict = tuple[Outcome, str]


def earlier_job(batch: BatchDecision, rule: Rule, alert: Alert) -> JobSummary | None:
    """The rule's job for this alert that blocks a new one, if there is one."""
    for job in batch.state.jobs.get(alert.key, ()):
        is_its_own = (job.rule, job.alert_id, job.person) == (rule.name, alert.id, None)
        if is_its_own and (job.retry_blocked_reason or job.is_under_way):
            has_expired = job.state is JobState.AWAITING_APPROVAL and not _is_pending(batch, job)
            if not has_expired:
                return job
    return None


def behind_earlier_job(batch: BatchDecision, job: JobSummary) -> Verdict:
    if job.retry_blocked_reason is not None:
        reason = (
            f"its job {job.id} {job.retry_blocked_reason}, so it starts no more jobs for this alert"
        )
        return Outcome.RECORDED, reason
    if _is_pending(batch, job):
        return Outcome.AWAITING_APPROVAL, _pending(batch, job)
    progress = "being verified" if job.verification else job.state
    return Outcome.RECORDED, f"its job {job.id} is still {progress}"


def update_last_job(batch: BatchDecision, rule: Rule, event: Event) -> None:
    """This batch may have cancelled the job that started the rule's cooldown."""
    if not (rule.runs_job and rule.cooldown):
        return
    budget = batch.state.budgets[rule.cooldown_account(event)]
    if (last := budget.last_job) is not None and last.is_unstarted:
        jobs = batch.state.jobs.get(last.alert_key, ())
        budget.last_job = next((job for job in jobs if job.id == last.id), last)


def is_replaced_by_newer_plan(
    batch: BatchDecision, job: JobSummary, action: JobAction, event: Event
) -> bool:
    return _is_pending(batch, job) and _plan_job_in(event, action) is not None


def plan_of_run(batch: BatchDecision, name: str, event: Event) -> RunPlan:
    """Raises DoesNotFit."""
    if (runbook := batch.config.runbooks.get(name)) is None:
        raise DoesNotFit("what is stored for it cannot be read")
    return runbook.plan_for(event)


def open_job(
    batch: BatchDecision, rule: Rule, action: JobAction, item: Input, alert: Alert
) -> tuple[Verdict, GuardrailResult]:
    """Returns the verdict, and the answer of the last guardrail: approval."""
    event = item.event
    usual_ttl = DRIFT_APPROVAL_TTL if event.source == DRIFT_SOURCE else APPROVAL_TTL
    job = NewJob(
        id=next(batch.state.job_ids),
        action=action,
        origin=Origin(
            rule=rule.name,
            alert_id=alert.id,
            # A job that a resolve starts cannot be tied to the alert still firing.
            alert_key=alert.key if event.status == FIRING else None,
            event_id=batch.event_id,
            event=event,
            cooldown_account=rule.cooldown_account(event),
        ),
        revision=batch.config.revision,
        require_approval=rule.require_approval,
        approval_ttl=rule.approval_ttl or usual_ttl,
        verify_within=rule.verify_within,
        plan_job_id=_plan_job_in(event, action),
    )
    batch.changes.jobs.append(job)
    summary = JobSummary(
        id=job.id,
        alert_key=alert.key,
        alert_id=alert.id,
        rule=rule.name,
        state=job.state,
        expires_at=batch.now + job.approval_ttl if job.is_gated else None,
    )
    if job.origin.alert_key is not None:
        batch.state.jobs.setdefault(alert.key, []).append(summary)
    if rule.cooldown:
        batch.state.budgets[rule.cooldown_account(event)].last_job = summary
    if job.is_gated:
        reason = _pending(batch, summary)
        return (Outcome.AWAITING_APPROVAL, reason), GuardrailResult("approval", False, reason)
    if job.plans_first:
        verdict = Outcome.QUEUED, f"job {job.id} queued to plan; the apply will need an approval"
        return verdict, GuardrailResult("approval", True, "a plan needs none")
    what = f"run {job.id} of {action.title}" if isinstance(action, RunPlan) else f"job {job.id}"
    return (Outcome.QUEUED, f"{what} queued"), GuardrailResult("approval", True, "none required")


def withdraw_approvals(batch: BatchDecision, item: Input) -> str:
    """Cancel a resolved alert's jobs that need an approval. Returns text for the event's reason."""
    withdrawn = [
        job
        for job in batch.state.jobs.get(item.key, ())
        if job.is_unstarted and job.expires_at is not None
    ]
    for job in withdrawn:
        batch.cancel_job(job, "its alert resolved")
    return "".join(f"; withdrew approval {job.id}" for job in withdrawn)


def _plan_job_in(event: Event, action: JobAction) -> int | None:
    """The job whose saved plan a drift event reports. No hook can post as that source."""
    is_drift = event.source == DRIFT_SOURCE and event.status == FIRING
    return action.plan_job_in(event.labels) if is_drift else None


def _is_pending(batch: BatchDecision, job: JobSummary) -> bool:
    is_gated = job.state is JobState.AWAITING_APPROVAL
    return is_gated and job.expires_at is not None and batch.now < job.expires_at


def _pending(batch: BatchDecision, job: JobSummary) -> str:
    assert job.expires_at is not None
    return f"approval {job.id} pending, expires {format_moment(job.expires_at, batch.now)}"
