"""Runs rule tests. They need no server."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Literal

from app.backtest.held_pages import HeldPages, RunsHoldingPages
from app.backtest.rule_test_schemas import Case, Expectation, Step, TestCaseSchema
from app.backtest.silences import silences_of_windows
from app.backtest.simulator import Simulator
from app.base.errors import Invalid
from app.config_files.document import Problems
from app.decide.model import Changes, input_of
from app.domain.config.snapshot import Config
from app.domain.events.model import Cause, Event, dedup_key
from app.domain.jobs.action import JobAction
from app.domain.jobs.model import JobSummary
from app.domain.jobs.states import JobState
from app.domain.messages.model import FIRING_KINDS, DeliveryKind, NewDelivery
from app.domain.policies.silence import Silence
from app.domain.runbooks.run import RunPlan
from app.domain.sources.kinds.generic import generic_event
from app.domain.sources.model import RESERVED_NAMES
from app.resources.references import must_exist

_EventAction = Literal["event", "acknowledge", "unacknowledge", "close"]

_CAUSES: dict[_EventAction, Cause] = {
    "acknowledge": Cause.ACKNOWLEDGED,
    "unacknowledge": Cause.UNACKNOWLEDGED,
    "close": Cause.CLOSED,
}

# A message that only shows an acknowledgement is left out: no rule decides it.
_STATE_KINDS = (*FIRING_KINDS, DeliveryKind.RESOLVED)

_THROUGH = " through "


@dataclass(frozen=True)
class Mismatch:
    step: int
    field: str
    problem: str


@dataclass(frozen=True)
class Result:
    name: str
    mismatches: list[Mismatch]


def read_cases(specs: list[Any]) -> list[Case]:
    problems, cases = Problems(), []
    for position, spec in enumerate(specs):
        with problems.at("tests", position):
            cases.append(TestCaseSchema().load(spec))
    problems.raise_any()
    return cases


def run_cases(config: Config, cases: list[Case]) -> list[Result]:
    """Raises ValidationError if a test names something that does not exist."""
    problems, results = Problems(), []
    for position, case in enumerate(cases):
        with problems.at("tests", position):
            results.append(Result(case["name"], _Run(config, case).mismatches()))
    problems.raise_any()
    return results


class _Run:
    def __init__(self, config: Config, case: Case) -> None:
        self._start: datetime = case["starts_at"]
        self._steps: list[Step] = case["timeline"]
        end = self._start + max(step.get("at", timedelta()) for step in self._steps)
        self._silences = silences_of_windows(config.items_of("window").values(), self._start, end)
        self._simulator = Simulator(
            config.with_silences(self._silences),
            self._start,
            # A timeline leaves out the resends that keep a Prometheus alert open.
            expires=lambda alert: not config.source(alert.source).resends,
            progress_job=_progress_job,
        )
        self._held = HeldPages[NewDelivery]()
        self._runs = RunsHoldingPages(self._simulator)

    def mismatches(self) -> list[Mismatch]:
        found = []
        for number, step in enumerate(self._steps):
            try:
                found += [Mismatch(number, *one) for one in self._run_step(step)]
            except Invalid as error:
                raise Invalid(f"timeline.{number}.{error.field}", error.problem) from None
        return found

    def _run_step(self, step: Step) -> Iterator[tuple[str, str]]:
        simulator = self._simulator
        now = self._start + step["at"] if "at" in step else simulator.now
        happened = list(self._pass_time(until=now))
        simulator.now = now
        own = self._act(step, now)
        simulator.watch_watchdogs(own)
        happened += [own, *self._runs.follow([*happened, own])]
        if "fail" in step:
            happened += self._runs.fail(step["fail"])
        happened += simulator.run_timers(now)
        for changes in happened:
            leaving = [one for one in changes.deliveries if not self._held.keeps(one, one)]
            changes.deliveries = [*leaving, *(one for one, _ in self._held.released_by(changes))]
        self._check_names(step["expect"])
        yield from _compare_event(step["expect"], own)
        yield from _compare_effects(step["expect"], happened)

    def _pass_time(self, until: datetime) -> Iterator[Changes]:
        simulator, since = self._simulator, self._simulator.now
        for silence in sorted(self._silences, key=lambda silence: silence.expires_at):
            if not silence.is_maintenance and since < silence.expires_at <= until:
                yield from simulator.run_timers(silence.expires_at - timedelta.resolution)
                yield from simulator.end_silence(silence)
        yield from simulator.run_timers(until)

    def _act(self, step: Step, now: datetime) -> Changes:
        if "event" in step:
            event = self._event(step, "event")
            return self._simulator.decide([input_of(Cause.RECEIVED, dedup_key(event), event)], now)
        for action, cause in _CAUSES.items():
            if action in step:
                key = dedup_key(self._event(step, action))
                if self._simulator.current_alert(key) is None:
                    raise Invalid(action, "No such alert is open at this point.")
                return self._simulator.follow_up(cause, key, now, by="a test")
        if request := step.get("silence"):
            start = request.starts_at or now
            number = len(self._silences) + 1
            self._silences.append(
                Silence(number, request.matchers, start, start + request.duration)
            )
            self._simulator.config = self._simulator.config.with_silences(self._silences)
        if "approve" in step:
            self._decide_approvals("approve", step["approve"], now)
        if "reject" in step:
            self._decide_approvals("reject", step["reject"], now)
        return Changes()

    def _event(self, step: Step, action: _EventAction) -> Event:
        config, fields = self._simulator.config, step[action]
        if "source" not in fields and len(config.sources) != 1:
            raise Invalid(
                action, "Add `source`. It is required unless there is exactly one source."
            )
        name = fields.get("source") or next(iter(config.sources))
        must_exist(f"{action}.source", name, [*config.sources, *RESERVED_NAMES])
        event = generic_event(config.source(name), fields)
        if not isinstance(event, Event):
            raise Invalid(action, "Add a `name` that is not empty.")
        event.starts_at = self._start + fields["began"] if "began" in fields else None
        event.ends_at = self._start + fields["ended"] if "ended" in fields else None
        if event.kind in ("alertmanager", "prometheus", "grafana"):
            # These senders tell alerts apart by all their labels.
            event.labels.setdefault("alertname", event.name)
            labels = sorted(event.labels.items())
            event.fingerprint = event.fingerprint or repr([event.host, event.instance, labels])
        return event

    def _decide_approvals(self, action: str, rule: str, now: datetime) -> None:
        summaries = [
            summary for summaries in self._simulator.state.jobs.values() for summary in summaries
        ]
        for summary in summaries:
            _progress_job(summary, now)
        pending = [
            one for one in summaries if (one.rule, one.state) == (rule, JobState.AWAITING_APPROVAL)
        ]
        if not pending:
            raise Invalid(action, f"No approval of rule {rule} is pending at this point.")
        for summary in pending:
            if action == "approve":
                summary.state = JobState.SUCCEEDED
            else:
                summary.state, summary.retry_blocked_reason = JobState.CANCELLED, "was rejected"

    def _check_names(self, expected: Expectation) -> None:
        config = self._simulator.config
        for message in expected.get("messages", ()):
            must_exist("expect.messages", message.rpartition(" ")[2], config.channels)
        for page in expected.get("people", ()):
            person, _, channel = page.partition(_THROUGH)
            must_exist("expect.people", person, config.roster.people)
            if channel:
                must_exist("expect.people", channel, config.channels)
        for rule in expected.get("jobs", ()):
            must_exist("expect.jobs", rule, config.items_of("rule"))


def _progress_job(summary: JobSummary, now: datetime) -> None:
    """A job succeeds at once, and an approval waits for a step that decides it."""
    if summary.state is JobState.QUEUED:
        summary.state = JobState.SUCCEEDED
    elif (
        summary.state is JobState.AWAITING_APPROVAL
        and summary.expires_at
        and summary.expires_at <= now
    ):
        summary.state = JobState.CANCELLED


def _compare_event(expected: Expectation, own: Changes) -> Iterator[tuple[str, str]]:
    receipt = own.receipts[0] if own.receipts else None
    outcome = receipt.outcome if receipt else "nothing"
    reason = own.events[0].reason if own.events else "a resend records no event"
    if expected.get("outcome", outcome) != outcome:
        yield "outcome", f"expected {expected['outcome']}, got {outcome} ({reason})"
    if expected.get("reason", "") not in reason:
        yield "reason", f"expected it to contain {expected['reason']!r}, got {reason!r}"


def _compare_effects(expected: Expectation, happened: list[Changes]) -> Iterator[tuple[str, str]]:
    messages = [one for each in happened for one in each.deliveries if one.kind in _STATE_KINDS]
    actual = {
        "messages": [f"{one.kind} {one.channel}" for one in messages if one.address is None],
        "jobs": [str(job.origin.rule) for each in happened for job in each.jobs],
    }
    for field, names in (("jobs", expected.get("jobs")), ("messages", expected.get("messages"))):
        if names is not None and (wanted := _counted(names)) != (got := _counted(actual[field])):
            yield field, f"expected {_listed(wanted)}, got {_listed(got)}"
    if "people" in expected:
        yield from _compare_pages(expected["people"], messages)
    yield from _compare_runs(expected, [job.action for each in happened for job in each.jobs])


def _compare_runs(expected: Expectation, actions: list[JobAction]) -> Iterator[tuple[str, str]]:
    """A runbook's name by itself stands for any values."""
    plans = [action for action in actions if isinstance(action, RunPlan)]
    if "runs" in expected:
        wanted = Counter(_run_in_words(*text.split(" ")) for text in expected["runs"])
        got = Counter(
            plan.runbook
            if plan.runbook in wanted
            else _run_in_words(plan.runbook, *map("=".join, plan.params.items()))
            for plan in plans
        )
        if got != wanted:
            yield "runs", f"expected {_listed(wanted)}, got {_listed(got)}"
    commands = [step.action.describe() for plan in plans for step in plan.steps]
    if expected.get("commands", commands) != commands:
        yield "commands", f"expected {expected['commands']}, got {commands}"


def _run_in_words(runbook: str, *values: str) -> str:
    return " ".join([runbook, *sorted(" ".join(values).split())])


def _compare_pages(expected: list[str], messages: list[NewDelivery]) -> Iterator[tuple[str, str]]:
    """A name by itself stands for any of that person's contacts."""
    pages = [one for one in messages if one.address is not None and one.kind is DeliveryKind.FIRED]
    got = {
        one.recipient if one.recipient in expected else f"{one.recipient}{_THROUGH}{one.channel}"
        for one in pages
    }
    if got != set(expected):
        yield "people", f"expected {_listed(Counter(set(expected)))}, got {_listed(Counter(got))}"


def _counted(names: list[str]) -> Counter[str]:
    return Counter(name.removeprefix("fired ") for name in names)


def _listed(counts: Counter[str]) -> str:
    names = (name if count == 1 else f"{name} x{count}" for name, count in sorted(counts.items()))
    return f"[{', '.join(names)}]"
