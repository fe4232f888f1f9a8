"""What someone is looking for among alerts or events."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from marshmallow import ValidationError, fields

from app.base.durations import parse_duration
from app.base.errors import Invalid, each_error
from app.base.fields import Text, doc
from app.domain.events.model import FIRING, RESOLVED
from app.domain.events.severity import CRITICAL, INFO, WARNING
from app.domain.matching.names import field_named
from app.domain.policies.matcher_notation import read_matchers, write_matcher
from app.domain.policies.silence import Matcher
from app.domain.policies.silence_request import MOST_MATCHERS, MatcherSchema

LONGEST_MATCH = 8000
MOST_GROUPING_FIELDS = 5
_KNOWN_VALUES = {"severity": (CRITICAL, WARNING, INFO), "status": (FIRING, RESOLVED)}

# A time, or how long ago.
Moment = datetime | timedelta


@dataclass(frozen=True)
class Search:
    match: Sequence[Matcher] = ()
    since: Moment | None = None
    until: Moment | None = None

    def __bool__(self) -> bool:
        return bool(self.match) or self.since is not None or self.until is not None

    def period(self, now: datetime) -> tuple[datetime | None, datetime | None]:
        since, until = (
            now - one if isinstance(one, timedelta) else one for one in (self.since, self.until)
        )
        if since and until and until < since:
            raise Invalid("until", "The end of the period is before its start.")
        return since, until


EVERYTHING = Search()


def parse_match(text: str) -> list[Matcher]:
    """Raises ValidationError, which quotes the matcher that is wrong."""
    try:
        written = read_matchers(Text(LONGEST_MATCH).deserialize(text))
    except Invalid as error:
        raise ValidationError(error.problem) from None
    if len(written) > MOST_MATCHERS:
        raise ValidationError(f"Write at most {MOST_MATCHERS} matchers and words.")
    return [_checked(one) for one in written]


class MatchField(fields.Field[list[Matcher]]):
    def __init__(self, **options: Any) -> None:
        described = doc('Matchers and free words: namespace=shop severity=~"critical|warning" disk')
        super().__init__(metadata={**described, "type": "string"}, **options)

    def _deserialize(self, value: Any, attr: Any, data: Any, **kwargs: Any) -> list[Matcher]:
        return parse_match(value)


class MomentField(fields.Field[Moment]):
    def __init__(self, description: str, **options: Any) -> None:
        described = doc(f"{description} A time with its offset, or how long ago, such as 2h.")
        super().__init__(metadata={**described, "type": "string"}, **options)

    def _deserialize(self, value: Any, attr: Any, data: Any, **kwargs: Any) -> Moment:
        try:
            return _moment(Text(64).deserialize(value))
        except (ValueError, OverflowError):
            raise ValidationError(
                "Write how long ago, such as 2h, or a time, such as 2027-01-04T22:00+01:00."
            ) from None


class GroupingField(fields.Field[list[str]]):
    def __init__(self, **options: Any) -> None:
        described = doc("Fields or labels, with commas between them: name,namespace")
        super().__init__(metadata={**described, "type": "string"}, **options)

    def _deserialize(self, value: Any, attr: Any, data: Any, **kwargs: Any) -> list[str]:
        names = filter(None, map(str.strip, Text().deserialize(value).split(",")))
        by = list(dict.fromkeys(map(field_named, names)))
        if not 1 <= len(by) <= MOST_GROUPING_FIELDS:
            raise ValidationError(f"Name 1 to {MOST_GROUPING_FIELDS} fields or labels.")
        return by


def _moment(text: str) -> Moment:
    if "-" not in text:
        return parse_duration(text)
    # In a URL, a + that was not encoded arrives as a space.
    moment = datetime.fromisoformat(text[:11] + text[11:].replace(" ", "+"))
    if moment < datetime(1970, 1, 1, tzinfo=moment.tzinfo):
        raise ValueError
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).astimezone(UTC)


def _checked(written: dict[str, str]) -> Matcher:
    try:
        matcher: Matcher = MatcherSchema().load(written)
    except ValidationError as error:
        problems = " ".join(problem for _, problem in each_error(error.messages))
        raise ValidationError(f"{write_matcher(written)[:80]}: {problems}") from None
    if advice := advice_on_value(matcher):
        raise ValidationError(advice)
    return matcher


def advice_on_value(matcher: Matcher) -> str | None:
    """What to write instead, if it compares a field with a value that the field never has."""
    known = _KNOWN_VALUES.get(matcher.field)
    if not known or matcher.op not in ("=", "!=") or matcher.value in known:
        return None
    as_label = write_matcher({**asdict(matcher), "field": f"labels.{matcher.field}"})
    return (
        f"{matcher.field} is always {', '.join(known[:-1])} or {known[-1]}."
        f" For the sender's own label, write {as_label[:80]}."
    )
