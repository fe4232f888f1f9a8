"""A rota, its layers and its overrides. A layer knows only local times, which have no zone."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from functools import cached_property
from typing import Annotated, Any
from zoneinfo import ZoneInfo

from marshmallow import ValidationError, fields, validate, validates_schema

from app.base.cron import DEFAULT_TIMEZONE, TimezoneField
from app.base.fields import Choice, Duration, FullMatch, ModelSchema, Name, Text, doc

DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
# Wide enough for any rota, and far from the dates at which arithmetic overflows.
YEARS = range(1980, 2200)
# The local time of a change that never comes.
NEVER = datetime.max  # noqa: DTZ901

_DAY = timedelta(days=1)
_TIME_OF_DAY = r"(?:[01]?[0-9]|2[0-3]):[0-5][0-9]"


def check_year(moment: date) -> None:
    if moment.year not in YEARS:
        raise ValidationError(f"Give a year from {YEARS[0]} to {YEARS[-1]}.")


class LocalTime(fields.Field[datetime]):
    def __init__(self, description: str) -> None:
        described = {**doc(description), "type": "string", "examples": ["2027-01-04T09:00"]}
        super().__init__(validate=check_year, metadata=described)

    def _serialize(self, value: datetime | None, attr: Any, obj: Any, **kwargs: Any) -> str | None:
        if value is None:
            return None
        return value.isoformat(timespec="seconds" if value.second else "minutes")

    def _deserialize(self, value: Any, attr: Any, data: Any, **kwargs: Any) -> datetime:
        try:
            local = datetime.fromisoformat(value)
        except (TypeError, ValueError):
            raise ValidationError("Write a local time such as 2027-01-04T09:00.") from None
        if local.tzinfo is not None:
            raise ValidationError("Leave out the offset or Z. It is read in the rota's timezone.")
        return local.replace(microsecond=0)


@dataclass(frozen=True, kw_only=True)
class Hours:
    days: Annotated[
        Sequence[str],
        fields.List(
            Choice(DAYS),
            validate=validate.Length(min=1, max=len(DAYS)),
            metadata=doc("The days on which these hours begin. By default, every day."),
        ),
    ] = field(default_factory=lambda: list(DAYS))
    begins: Annotated[
        str,
        fields.String(
            data_key="from", validate=FullMatch(_TIME_OF_DAY, "Write a time such as 09:00.")
        ),
    ] = "00:00"
    until: Annotated[
        str,
        fields.String(
            validate=FullMatch(f"(?:{_TIME_OF_DAY}|24:00)", "Write a time such as 17:00 or 24:00."),
            metadata=doc("If it is not later than from, it is on the next day."),
        ),
    ] = "24:00"

    @cached_property
    def _after_midnight(self) -> tuple[timedelta, timedelta]:
        begins, ends = _since_midnight(self.begins), _since_midnight(self.until)
        return begins, ends if ends > begins else ends + _DAY

    def next_period(self, local: datetime) -> tuple[datetime, datetime]:
        """The first start and end of these hours that is not over at that time."""
        begins, ends = self._after_midnight
        day = datetime.combine(local.date(), time()) - _DAY
        while day + ends <= local or DAYS[day.weekday()] not in self.days:
            day += _DAY
        return day + begins, day + ends


def _since_midnight(time_of_day: str) -> timedelta:
    hours, minutes = time_of_day.split(":")
    return timedelta(hours=int(hours), minutes=int(minutes))


class HoursSchema(ModelSchema):
    model = Hours


@dataclass(frozen=True, kw_only=True)
class Layer:
    people: Annotated[
        Sequence[str],
        fields.List(
            Name(),
            validate=validate.Length(min=1, max=500),
            metadata=doc("They take one shift each, in this order."),
        ),
    ]
    starts: Annotated[datetime, LocalTime("When the first person's first shift begins.")]
    shift: Annotated[timedelta, Duration("From one hand-over to the next.", "1m", "366d")]
    during: Annotated[
        Sequence[Hours],
        fields.List(
            fields.Nested(HoursSchema),
            validate=validate.Length(max=14),
            metadata=doc("The layer applies only in these hours. By default, always."),
        ),
    ] = field(default_factory=list)
    ends: Annotated[datetime | None, LocalTime("When the layer stops applying.")] = None

    def person_at(self, local: datetime) -> tuple[str | None, datetime]:
        """Who this layer has on call, and the next local time at which that may change."""
        ends = self.ends or NEVER
        if local >= ends:
            return None, NEVER
        if local < self.starts:
            return None, self.starts
        if self.during:
            opens, closes = min(hours.next_period(local) for hours in self.during)
            if local < opens:
                return None, opens
            ends = min(ends, closes)
        number = (local - self.starts) // self.shift
        return self._person_of(number), min(ends, self._hand_over_after(number))

    def _person_of(self, shift_number: int) -> str:
        return self.people[shift_number % len(self.people)]

    def _hand_over_after(self, shift_number: int) -> datetime:
        person = self._person_of(shift_number)
        for later in range(shift_number + 1, shift_number + len(self.people)):
            if self._person_of(later) != person:
                return self.starts + later * self.shift
        return NEVER


class LayerSchema(ModelSchema):
    model = Layer

    @validates_schema
    def _ends_after_it_starts(self, layer: dict[str, Any], **_: Any) -> None:
        if layer["ends"] is not None and layer["ends"] <= layer["starts"]:
            raise ValidationError("Give a time after starts.", "ends")


@dataclass(frozen=True, kw_only=True)
class Rota:
    name: Annotated[str, Name()]
    description: Annotated[str, Text()] = ""
    timezone: Annotated[str, TimezoneField("The zone of its local times.")] = DEFAULT_TIMEZONE
    layers: Annotated[
        Sequence[Layer],
        fields.List(
            fields.Nested(LayerSchema),
            validate=validate.Length(min=1, max=20),
            metadata=doc("Where several apply, the last one wins."),
        ),
    ]
    warn_of_gaps: Annotated[
        bool, fields.Boolean(metadata=doc("Turn it off if the rota is meant to have gaps."))
    ] = True

    @cached_property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    def describe_time(self, moment: datetime) -> str:
        return f"{moment.astimezone(self.zone):%a %d %b %H:%M}"


class RotaSchema(ModelSchema):
    model = Rota


@dataclass(frozen=True)
class Override:
    """One person takes a rota for a time. It wins over every layer, and over older overrides."""

    id: int
    rota: str
    person: str
    starts_at: datetime
    ends_at: datetime
    created_by: str
    comment: str = ""
