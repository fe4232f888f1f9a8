"""Opening a rule's job, and withdrawing one that a resolve has overtaken."""

from app.base.clock import format_moment
from app.decide.batch import BatchDecision
from app.decide.model import Input
from app.domain.alerts.model import Alert
from app.domain.events.model import FIRING, Event, Outcome
from app.domain.jobs.action import JobAction
from app.domain.jobs.model import APPROVAL_TTL, DRIFT_APPROVAL_TTL, JobSummary, NewJob, Origin
from app.domain.jobs.states import JobState
from app.domain.rules.guardrails import Answer
from app.domain.rules.model import Rule
from app.domain.sources.model import DRIFT_SOURCE

Verdict = tuple[Outcome, str]


def earlier_job(batch: BatchDecision, rule: Rule, alert: Alert) -> JobSummary | None:
    """The rule's job for this episode that stands in the way of another."""
    for note in batch.state.jobs.get(alert.key, ()):
        is_its_own = (note.rule, note.alert_id, note.person) == (rule.name, alert.id, None)
        if is_its_own and (note.bar or note.is_under_way):
            is_lapsed = note.state is JobState.AWAITING_APPROVAL and not _is_pending(batch, note)
            if not is_lapsed:
                return note
    return None


def behind_earlier_job(batch: BatchDecision, note: JobSummary) -> Verdict:
    if note.bar is not None:
        reason = f"its job {note.id} {note.bar}, so it starts nothing more for this episode"
        return Outcome.RECORDED, reason
    if _is_pending(batch, note):
        return Outcome.AWAITING_APPROVAL, _pending(batch, note)
    standing = "being verified" if note.verification else note.state
    return Outcome.RECORDED, f"its job {note.id} is still {standing}"


def update_last_job(batch: BatchDecision, rule: Rule, event: Event) -> None:
    """This batch may have cancelled the job that started the rule's cooldown."""
    if not (rule.runs_job and rule.cooldown):
        return
    budget = batch.state.budgets[rule.cooldown_account(event)]
    if (last := budget.last_job) is not None and last.is_unstarted:
        notes = batch.state.jobs.get(last.alert_key, ())
        budget.last_job = next((note for note in notes if note.id == last.id), last)


def is_replaced_by_newer_plan(
    batch: BatchDecision, note: JobSummary, action: JobAction, event: Event
) -> bool:
    return _is_pending(batch, note) and _plan_job_in(event, action) is not None


def open_job(
    batch: BatchDecision, rule: Rule, action: JobAction, item: Input, alert: Alert
) -> tuple[Verdict, Answer]:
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
    note = JobSummary(
        id=job.id,
        alert_key=alert.key,
        alert_id=alert.id,
        rule=rule.name,
        state=job.state,
        expires_at=batch.now + job.approval_ttl if job.is_gated else None,
    )
    if job.origin.alert_key is not None:
        batch.state.jobs.setdefault(alert.key, []).append(note)
    if rule.cooldown:
        batch.state.budgets[rule.cooldown_account(event)].last_job = note
    if job.is_gated:
        reason = _pending(batch, note)
        return (Outcome.AWAITING_APPROVAL, reason), Answer("approval", False, reason)
    if job.plans_first:
        verdict = Outcome.QUEUED, f"job {job.id} queued to plan; the apply will need an approval"
        return verdict, Answer("approval", True, "a plan needs none")
    return (Outcome.QUEUED, f"job {job.id} queued"), Answer("approval", True, "none required")


def withdraw_approvals(batch: BatchDecision, item: Input) -> str:
    """Cancel the gated jobs of an alert that resolves. Returns a remark for its reason."""
    withdrawn = [
        note
        for note in batch.state.jobs.get(item.key, ())
        if note.is_unstarted and note.expires_at is not None
    ]
    for note in withdrawn:
        batch.cancel_job(note, "its alert resolved")
    return "".join(f"; withdrew approval {note.id}" for note in withdrawn)


def _plan_job_in(event: Event, action: JobAction) -> int | None:
    """The job whose saved plan a drift event reports. No hook can post as that source."""
    is_drift = event.source == DRIFT_SOURCE and event.status == FIRING
    return action.plan_job_in(event.labels) if is_drift else None


def _is_pending(batch: BatchDecision, note: JobSummary) -> bool:
    is_gated = note.state is JobState.AWAITING_APPROVAL
    return is_gated and note.expires_at is not None and batch.now < note.expires_at


def _pending(batch: BatchDecision, note: JobSummary) -> str:
    assert note.expires_at is not None
    return f"approval {note.id} pending, expires {format_moment(note.expires_at, batch.now)}"
