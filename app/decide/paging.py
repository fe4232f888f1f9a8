"""Pages people: each step finds who is on call, and tries their contacts one after another.

A failure brings the next contact or step forward, and those after it keep their distance. A repeat
is never brought forward, so that contacts that all fail are not tried in a tight loop.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from app.decide.batch import BatchDecision
from app.domain.alerts.flapping import FLAPPING_NOTE, is_flapping
from app.domain.alerts.model import NOT_NOTIFIED, Alert
from app.domain.alerts.paging import FiredStep, Page, Paging, Run, Try
from app.domain.events.severity import RANK
from app.domain.messages.model import DeliveryKind
from app.domain.policies.plan import CHANNEL, PERSON, ROTA, Plan, PlannedStep
from app.domain.rotas.deliveries import delivery_to
from app.domain.rotas.person import Contact
from app.domain.rotas.upcoming import repeat_due_at, untried_contacts


@dataclass(slots=True)
class Sent:
    """What the timers that were due did."""

    reasons: list[str] = field(default_factory=list)
    # Those that got the alert at their own address.
    channels: list[str] = field(default_factory=list)
    # The person, channel and address of each page.
    contacts: list[tuple[str, str, str]] = field(default_factory=list)

    @property
    def all_channels(self) -> list[str]:
        return list(dict.fromkeys([*self.channels, *(one[1] for one in self.contacts)]))


def begin_runs(batch: BatchDecision, alert: Alert, plans: Sequence[Plan]) -> None:
    """Start the plans that are not running yet. A rise in severity starts them all again."""
    paging, rank = _paging_of(alert), RANK[alert.severity]
    if rank > paging.rank:
        stop_paging(alert)
        paging.rank = rank
    clocks = alert.clocks = alert.clocks or {}
    for plan in plans:
        clocks.setdefault(plan.owner, batch.now)
        if plan.owner not in paging.runs:
            paging.runs[plan.owner] = Run()


def begin_again(batch: BatchDecision, alert: Alert, plan: Plan) -> None:
    """For a rule that has just acted. The contacts that it has yet to try keep their times."""
    runs = _paging_of(alert).runs
    earlier = runs[plan.owner].pages if plan.owner in runs else []
    runs[plan.owner] = Run(
        pages=[one for one in earlier if untried_contacts(batch.config.roster, one)]
    )
    (alert.clocks or {}).pop(plan.owner, None)


def stop_paging(alert: Alert) -> None:
    """Each run begins at its first step when the alert's timers are next set."""
    if alert.paging is not None:
        alert.stop_paging()
        clocks, runs = alert.clocks or {}, alert.paging.runs
        alert.clocks = {name: at for name, at in clocks.items() if name not in runs} or None


def page_what_is_due(batch: BatchDecision, alert: Alert, plans: Sequence[Plan], sent: Sent) -> None:
    """Call `begin_runs` first."""
    runs = _paging_of(alert).runs
    pagers = [_Pager(batch, alert, plan, runs[plan.owner], sent) for plan in plans]
    for pager in pagers:
        pager.catch_up()
    if (sent.reasons or alert.unreached_at is None) and _has_reached_no_one(pagers):
        alert.unreached_at = batch.now
        sent.reasons.append("no one could be reached")


def _has_reached_no_one(pagers: Sequence["_Pager"]) -> bool:
    paging_people = [one for one in pagers if one.plan.pages_people]
    return bool(paging_people) and all(one.has_failed for one in paging_people)


def _paging_of(alert: Alert) -> Paging:
    if alert.paging is None:
        alert.paging = Paging(rank=RANK[alert.severity])
    return alert.paging


@dataclass(slots=True)
class _Pager:
    """One plan, applied to one alert."""

    batch: BatchDecision
    alert: Alert
    plan: Plan
    run: Run
    sent: Sent
    # By the number of a step that starts early, what its people are told about that.
    why_early: dict[int, str] = field(default_factory=dict)

    def catch_up(self) -> None:
        for page in self.run.pages:
            self._try_due_contacts(page)
        clocks, owner, now = self.alert.clocks, self.plan.owner, self.batch.now
        assert clocks is not None
        while step := next(self.plan.steps_left(self.run.done), None) or self._repeat_if_due():
            if clocks[owner] + step.after > now:
                if not self._has_step_failed():
                    break
                clocks[owner] = now - step.after
                failed = f"step {self.run.waits_on_step} reached no one"
                self.sent.reasons.append(f"{failed}, so step {step.number} starts now")
                self.why_early[step.number] = f"{failed.capitalize()}."
            self._fire(step)

    @property
    def has_failed(self) -> bool:
        """Whether this round has no one left to page, and every page has failed."""
        return all(map(self._has_page_failed, self.run.pages)) and not any(
            step.pages_people for step in self.plan.steps_left(self.run.done)
        )

    def _has_step_failed(self) -> bool:
        run = self.run
        pages = (
            one for one in run.pages if (one.step, one.round) == (run.waits_on_step, run.round)
        )
        return run.waits_on_step is not None and all(map(self._has_page_failed, pages))

    def _has_page_failed(self, page: Page) -> bool:
        return all(one.has_failed for one in page.tries) and not self._untried(page)

    def _untried(self, page: Page) -> list[Contact]:
        return untried_contacts(self.batch.config.roster, page)

    def _repeat_if_due(self) -> PlannedStep | None:
        run, first, clocks = self.run, self.plan.steps[0], self.alert.clocks
        assert clocks is not None
        due_at = repeat_due_at(self.plan, run, clocks[self.plan.owner])
        if due_at is None or due_at > self.batch.now:
            return None
        run.round, run.done = run.round + 1, []
        run.pages = [page for page in run.pages if self._untried(page)]
        clocks[self.plan.owner] = self.batch.now - first.after
        return first

    def _fire(self, step: PlannedStep) -> None:
        run = self.run
        run.done += [target.key for target in step.targets]
        run.waits_on_step = step.number if step.pages_people else None
        by = self.plan.describe(step.number, run.round)
        for name in step.names(CHANNEL):
            self._send_to_channel(name, by)
        if not step.pages_people:
            return
        found, missing = self.batch.recipients(step.names(PERSON), step.names(ROTA))
        record = FiredStep(by, {one.person.name: one.reason for one in found}, list(missing))
        record.missing += [
            f"{one.person.name} has no contacts" for one in found if not one.person.contacts
        ]
        self.batch.fired_steps.append(record)
        whom = [f"pages {name} ({reason})" for name, reason in record.found.items()]
        self.sent.reasons.append(f"{by}: {', '.join([*whom, *record.missing])}")
        for person, reason in found:
            run.pages.append(Page(person.name, reason, step.number, run.round, self.batch.now))
            self._try_due_contacts(run.pages[-1])

    def _send_to_channel(self, name: str, by: str) -> None:
        batch, alert = self.batch, self.alert
        is_usable = name in batch.config.enabled_channels and name != batch.event.excluded_channel
        if not is_usable or name in self.sent.channels:
            return
        note = f"Escalated: not acknowledged ({by})."
        if alert.notified_rank_by_channel.get(name, NOT_NOTIFIED) < RANK[alert.severity]:
            batch.notify(alert, [name], note)
        elif self.run.round > 1:
            batch.send(DeliveryKind.REMINDER, alert, [name], note)
        else:
            return
        self.sent.channels.append(name)
        self.sent.reasons.append(f"{by}: sends to {name}")

    def _try_due_contacts(self, page: Page) -> None:
        now, is_new = self.batch.now, not page.tries and page.began_at == self.batch.now
        for contact in self._untried(page):
            if page.began_at + contact.after > now:
                if not page.have_latest_tries_failed:
                    return
                page.began_at = now - contact.after
            if not is_new:
                by = self.plan.describe(page.step, page.round)
                self.sent.reasons.append(f"{by}: tries {page.person} through {contact.channel}")
            self._try(page, contact)

    def _try(self, page: Page, contact: Contact) -> None:
        batch, name = self.batch, contact.channel
        is_excluded = name == batch.event.excluded_channel
        is_off = name not in batch.config.enabled_channels
        page.tries.append(Try(name, contact.to, batch.event_id, is_excluded or is_off))
        if is_excluded or is_off:
            why = "the alert is about that channel" if is_excluded else "it is turned off"
            self.sent.reasons.append(not_reached(page.person, name, why))
        # A message for a channel that is turned off waits until it is turned on.
        if not is_excluded and name in batch.config.channels:
            self._queue(page, contact)

    def _queue(self, page: Page, contact: Contact) -> None:
        batch, alert = self.batch, self.alert
        address = (page.person, contact.channel, contact.to)
        if address in self.sent.contacts:
            return
        self.sent.contacts.append(address)
        note = f"You are {page.reason} ({self.plan.describe(page.step, page.round)})."
        if page.step in self.why_early:
            note = f"{note} {self.why_early[page.step]}"
        if is_flapping(alert.flapping_until, batch.now):
            note = f"{note} {FLAPPING_NOTE}"
        batch.changes.deliveries.append(
            delivery_to(page.person, contact, DeliveryKind.FIRED, alert, batch.event_id, note)
        )
        if address not in (told := _paging_of(alert).told):
            told.append(address)


def not_reached(person: str, channel: str, why: str) -> str:
    return f"{person} was not reached through {channel} ({why})"
