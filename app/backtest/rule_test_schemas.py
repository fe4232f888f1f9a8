"""A rule test as it is written: a timeline of steps, and what each should cause."""

from datetime import UTC, datetime, timedelta
from typing import Any, TypedDict

from marshmallow import ValidationError, fields, validate, validates_schema

from app.base.fields import Choice, Duration, FullMatch, HelpfulSchema, Name, Text, doc
from app.domain.events.model import STATUSES, Outcome
from app.domain.policies.silence_request import SilenceRequest, SilenceRequestSchema

_EVENT_ACTIONS = ("event", "acknowledge", "unacknowledge", "close")
ACTIONS = (*_EVENT_ACTIONS, "silence", "approve", "reject", "fail")
# A Monday.
USUAL_START = datetime(2027, 1, 4, 12, tzinfo=UTC)


class Expectation(TypedDict, total=False):
    outcome: str
    reason: str
    messages: list[str]
    people: list[str]
    jobs: list[str]
    runs: list[str]
    commands: list[str]


# A generic source's JSON payload, with `source`, `began` and `ended` added.
EventFields = dict[str, Any]


class Step(TypedDict, total=False):
    at: timedelta
    event: EventFields
    acknowledge: EventFields
    unacknowledge: EventFields
    close: EventFields
    silence: SilenceRequest
    approve: str
    reject: str
    fail: str
    expect: Expectation


class Case(TypedDict):
    name: str
    starts_at: datetime
    timeline: list[Step]


class TestEventSchema(HelpfulSchema):
    source = Name(metadata=doc("It may be left out if the configuration has just one."))
    name = Text(required=True)
    status = Choice(STATUSES)
    severity = Text()
    kind = Text()
    host = Text()
    instance = Text()
    fingerprint = Text()
    summary = Text(8192)
    labels = fields.Dict(Text(), Text())
    annotations = fields.Dict(Text(), Text(8192))
    began = Duration("When its sender says that it began, from the start of the test.")
    ended = Duration("When its sender says that it ended, from the start of the test.")


class ExpectationSchema(HelpfulSchema):
    outcome = Choice(Outcome)
    reason = Text(metadata=doc("A part of the event's reason."))
    messages = fields.List(
        fields.String(
            validate=FullMatch(
                r"(?:(?:fired|reminder|resolved) )?\S+",
                "Write a channel's name, perhaps after fired, reminder or resolved.",
            )
        ),
        metadata=doc("All queued for channels since the last step, such as `resolved ops`."),
    )
    people = fields.List(
        fields.String(
            validate=FullMatch(
                r"\S+(?: through \S+)?", "Write a person's name, or such as p1 through push."
            )
        ),
        metadata=doc("All who were paged since the step before: `p1`, or `p1 through push`."),
    )
    jobs = fields.List(Name(), metadata=doc("The rule of each job opened since the step before."))
    runs = fields.List(
        Text(), metadata=doc("The runbook of each new run. Add name=value to check its parameters.")
    )
    commands = fields.List(
        Text(32768), metadata=doc("What the steps of those runs would do, in order.")
    )


class TestStepSchema(HelpfulSchema):
    at = Duration("From the start. By default, the same as the step before.")
    event = fields.Nested(TestEventSchema)
    acknowledge = fields.Nested(TestEventSchema)
    unacknowledge = fields.Nested(TestEventSchema)
    close = fields.Nested(TestEventSchema)
    silence = fields.Nested(SilenceRequestSchema)
    approve = Name(metadata=doc("The rule whose pending approvals are given."))
    reject = Name()
    fail = Name(metadata=doc("The rule whose runs fail, so that the pages held for them go."))
    expect = fields.Nested(ExpectationSchema, load_default=dict)

    @validates_schema
    def _does_one_thing(self, step: Step, **_: Any) -> None:
        given = [action for action in ACTIONS if action in step]
        if len(given) > 1:
            raise ValidationError(f"Put this in a step of its own, after {given[0]}.", given[1])
        has_event = not set(given).isdisjoint(_EVENT_ACTIONS)
        if not has_event and not step["expect"].keys().isdisjoint(("outcome", "reason")):
            raise ValidationError(
                "Only a step with an event can expect an outcome or a reason.", "expect"
            )


class TestCaseSchema(HelpfulSchema):
    name = Text(required=True)
    starts_at = fields.AwareDateTime(
        default_timezone=UTC,
        load_default=USUAL_START,
        metadata=doc("It matters to rotas and maintenance windows."),
    )
    timeline = fields.List(
        fields.Nested(TestStepSchema), required=True, validate=validate.Length(min=1, max=10_000)
    )

    @validates_schema
    def _is_in_order_and_expects_something(self, case: Case, **_: Any) -> None:
        times = [step["at"] for step in case["timeline"] if "at" in step]
        if times != sorted(times):
            raise ValidationError(
                "Put the steps in time order. Each `at` counts from the start of the test.",
                "timeline",
            )
        if not any(step["expect"] for step in case["timeline"]):
            raise ValidationError(
                "Add `expect` to a step. Without it, this test could never fail.", "timeline"
            )
