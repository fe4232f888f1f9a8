"""Acts on a press of a button in Slack, as the user whom that member is linked to."""

import hashlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple
from urllib.parse import parse_qs

from app.access import audit
from app.access.roles import Actor, Permission
from app.alerts.acknowledging import acknowledge_each
from app.alerts.episode_silences import silence_episodes
from app.base.errors import Conflict, Forbidden, Unauthenticated
from app.chat.slack_members import actor_for
from app.domain.channels.kinds.slack import SlackChannel
from app.domain.channels.slack.blocks import ACKNOWLEDGE
from app.domain.channels.slack.buttons import NOT_LINKED, Press, read_press
from app.domain.channels.slack.ids import Asker
from app.domain.messages.model import DeliveryKind, NewDelivery, Urgency
from app.pipeline.service import LARGEST_BATCH
from app.store import submissions, threads
from app.store.outbox import enqueue
from app.store.runtime import Runtime, UnitOfWork, WorkerTask, transactional

_NOT_FROM_SLACK = "The signature is wrong, or more than 5 minutes old."


class SignedPost(NamedTuple):
    body: bytes
    timestamp: str
    signature: str


def receive(runtime: Runtime, post: SignedPost) -> Callable[[], object] | None:
    """Slack waits only 3 seconds. What may take longer is returned, to be run after answering."""
    signers = _channels_that_verify(runtime, post)
    if not signers:
        raise Unauthenticated(_NOT_FROM_SLACK)
    press = read_press(parse_qs(post.body.decode()).get("payload", [""])[0])
    if press is None:
        return None
    if press.channel not in signers:
        raise Unauthenticated(_NOT_FROM_SLACK)
    # The body holds the time of the press, so the same body again is a replay.
    if not submissions.claim(runtime, hashlib.sha256(post.body).hexdigest()):
        return None
    try:
        return _act(runtime, press)
    except (Conflict, Forbidden) as refusal:
        _answer(runtime, press, str(refusal))
        return None


def _channels_that_verify(runtime: Runtime, post: SignedPost) -> set[str]:
    # Imported here, because it is large and many installations do not use it.
    from slack_sdk.signature import SignatureVerifier

    # The verifier raises on what is not ASCII.
    if not post.signature.isascii() or len(post.timestamp) > 20:
        return set()
    secrets = {
        name: (runtime.secrets.get(channel.signing_secret_ref) or "").strip()
        for name, channel in runtime.run(UnitOfWork.config).enabled_channels.items()
        if isinstance(channel, SlackChannel) and channel.signing_secret_ref
    }
    right = {one for one in set(secrets.values()) if one and SignatureVerifier(one).is_valid(*post)}
    return {name for name, secret in secrets.items() if secret in right}


def _act(runtime: Runtime, press: Press) -> Callable[[], object] | None:
    actor, ids = _read_target(runtime, press)
    if press.action != ACKNOWLEDGE:
        _silence(runtime, actor, press, ids)
        return None
    acknowledge = partial(_acknowledge, runtime, actor, press)
    first, rest = ids[:LARGEST_BATCH], ids[LARGEST_BATCH:]
    if not acknowledge(first) and not rest:
        raise Conflict("This is already acknowledged.")
    return partial(acknowledge, rest) if rest else None


@transactional
def _read_target(work: UnitOfWork, press: Press) -> tuple[Actor, list[int]]:
    if (actor := actor_for(work, press.member)) is None:
        raise Forbidden(NOT_LINKED)
    actor.require(Permission.RESPOND)
    ids = threads.firing_ids(work, press.channel, str(press.thread), press.newest_id)
    if not ids:
        raise Conflict("Nothing was done, because no alert of this message still fires.")
    return actor, ids


def _acknowledge(runtime: Runtime, actor: Actor, press: Press, ids: Sequence[int]) -> int:
    count = acknowledge_each(runtime, actor, ids)
    if count:
        runtime.run(partial(_record, press, actor))
    return count


@transactional
def _silence(work: UnitOfWork, actor: Actor, press: Press, ids: Sequence[int]) -> None:
    if not silence_episodes(work, actor, ids):
        raise Conflict("This is already silenced.")
    _record(press, actor, work)


def _record(press: Press, actor: Actor, work: UnitOfWork) -> None:
    details = {"member": press.member, "button": press.action}
    audit.record(work, actor, "alert.slack.press", press.channel, **details)
    # Whoever pressed is waiting to see the message change.
    threads.queue_edits(work, press.channel, [str(press.thread)], Urgency.HIGH)
    work.wake(WorkerTask.DELIVERIES)


@transactional
def _answer(work: UnitOfWork, press: Press, reason: str) -> None:
    """Slack ignores what a press is answered with, so the reason is sent as a message."""
    key = str(Asker(press.thread.room, press.member))
    answer = NewDelivery(press.channel, DeliveryKind.ANSWER, key, note=reason, urgency=Urgency.HIGH)
    enqueue(work, [answer])
    work.wake(WorkerTask.DELIVERIES)
