"""Alerts that are posted to Alertmanager's API. They enter as a post to a source's hook does."""

from contextlib import suppress
from dataclasses import replace
from datetime import datetime

import msgspec

from app.access.roles import Actor, Permission
from app.base.errors import Conflict, Unavailable, Unreadable
from app.domain.sources.body import LARGEST_BODY, TOO_DEEP, parse_json
from app.domain.sources.content import content_of
from app.domain.sources.model import Post
from app.domain.sources.values import time_of
from app.intake.hooks import Intake
from app.intake.sources import sources
from app.store.credentials import Credentials, hook_keys
from app.store.runtime import Runtime

# Takes the alerts that are posted with an API token. An imported configuration has it too.
API_SOURCE = "prometheus"
# For when a source of another kind has that name.
SPARE_API_SOURCE = "alertmanager-api"
# Rules act on alerts, so posting one needs the same permission as reading a hook's token.
POSTING = Permission.CONFIGURE

_ADVICE = "Send a JSON list of alerts."


class _PostedAlert(msgspec.Struct, rename="camel", gc=False):
    labels: dict[str, str]
    annotations: dict[str, str] | None = None
    starts_at: str | None = None
    ends_at: str | None = None
    generator_url: str | None = msgspec.field(name="generatorURL", default=None)


def post_as_source(intake: Intake, post: Post) -> None:
    """`post.token` is a source's. The valid alerts are accepted even if others are refused."""
    # The hook refuses a body that is too large, and records that.
    posted = [] if len(post.body) > LARGEST_BODY else _read(content_of(post))
    problems = {n: problem for n, alert in enumerate(posted) if (problem := _problem_with(alert))}
    if problems:
        valid = [alert for number, alert in enumerate(posted) if number not in problems]
        post = replace(post, content=msgspec.json.encode(valid))
    intake.receive(post)
    _refuse([f"Alert {number + 1} {problem}." for number, problem in problems.items()])


def post_as_actor(runtime: Runtime, intake: Intake, actor: Actor, post: Post) -> None:
    """Not audited: its events are the record, and the audit trail can never be pruned."""
    actor.require(POSTING)
    post_as_source(intake, replace(post, token=_token_of(runtime, _api_source(runtime, actor))))


def _api_source(runtime: Runtime, actor: Actor) -> Credentials:
    """The first post creates it."""
    config = runtime.current_config()
    usual = config.sources.get(API_SOURCE)
    name = API_SOURCE if usual is None or usual.resends else SPARE_API_SOURCE
    if name not in config.sources:
        # Another post may have just created it.
        with suppress(Conflict):
            sources.create(runtime, actor, {"name": name, "kind": "prometheus"})
        config = runtime.current_config()
    return hook_keys(runtime.keyring, config).by_name[name]


def _token_of(runtime: Runtime, credentials: Credentials) -> str:
    reference = credentials.source.token_ref
    token = runtime.secrets.get(reference) if reference else credentials.tokens[0]
    if token is None:
        raise Unavailable(f"Tocsin cannot read {reference}, which holds the source's token.")
    return token


def _read(body: bytes) -> list[_PostedAlert]:
    try:
        return msgspec.convert(parse_json(body, _ADVICE), list[_PostedAlert])
    except msgspec.ValidationError as error:
        raise Unreadable(f"{error}. {_ADVICE}") from None
    except RecursionError:
        raise Unreadable(TOO_DEEP) from None


def _problem_with(alert: _PostedAlert) -> str | None:
    if not any(alert.labels.values()):
        return "has no labels"
    if alert.labels.get(""):
        return "has a label with no name"
    for text in filter(None, (alert.starts_at, alert.ends_at)):
        try:
            datetime.fromisoformat(text.upper())
        except ValueError:
            return "has a time that is not in RFC 3339 format"
    starts_at, ends_at = time_of(alert.starts_at), time_of(alert.ends_at)
    return "ends before it starts" if starts_at and ends_at and ends_at < starts_at else None


def _refuse(problems: list[str]) -> None:
    if problems:
        count = f"Invalid alerts: {len(problems):,}. Any others were accepted."
        raise Unreadable(f"{count} {' '.join(problems[:10])}")
