"""Configuring, testing and replaying channels."""

import uuid

import structlog
from sqlalchemy import delete

from app.access import audit
from app.access.roles import Actor, Permission
from app.channels.model import Channel
from app.config import kinds
from app.config.service import Resource
from app.config.snapshot import Config
from app.errors import Conflict
from app.outbox import service as outbox
from app.outbox.model import DeliveryKind, DeliveryState, NewDelivery
from app.outbox.queueing import enqueue
from app.outbox.tables import channel_health, deliveries
from app.paging import View
from app.runtime import Runtime, Wake, Work

log = structlog.get_logger()

_TURNED_OFF = "This channel is turned off. Set enabled to true first."


class Channels(Resource[Channel]):
    kind = kinds.CHANNEL

    def send_test(self, runtime: Runtime, actor: Actor, name: str) -> View:
        """Queue a test message, which takes the same path as any other."""

        def queue(work: Work) -> View:
            self._prepare_to_send(work, actor, name)
            [delivery_id] = enqueue(work, [NewDelivery(name, DeliveryKind.TEST, uuid.uuid4().hex)])
            outbox.try_again_now(work, name)
            audit.record(work, actor, "alert.channel.test", name)
            return outbox.find_delivery(work, delivery_id)

        return runtime.run(queue)

    def replay(self, runtime: Runtime, actor: Actor, name: str) -> View:
        def replay(work: Work) -> View:
            self._prepare_to_send(work, actor, name)
            counts = outbox.replay_abandoned(work, name)
            outbox.try_again_now(work, name)
            audit.record(work, actor, "alert.channel.replay", name, **counts)
            return counts

        return runtime.run(replay)

    def check_alone(self, runtime: Runtime, actor: Actor, item: Channel) -> None:
        # A channel whose address has become forbidden can still be turned off.
        if item.enabled:
            item.check_destination(runtime.policy, runtime.secrets)

    def check(self, work: Work, config: Config, item: Channel) -> None:
        others = [other for other in config.channels.values() if other.name != item.name]
        item.check_beside(others, work.runtime.secrets)

    def saved(self, work: Work, item: Channel) -> None:
        if not item.enabled:
            drop_pending(work, item.name)
        outbox.try_again_now(work, item.name)

    def removing(self, work: Work, config: Config, item: Channel) -> None:
        users = (rule.name for rule in config.rules.in_order if item.name in rule.channels)
        self.refuse_if_named_by(users, item)
        drop_pending(work, item.name)
        work.execute(delete(channel_health).where(channel_health.c.channel == item.name))

    def details(self, work: Work, actor: Actor, config: Config, item: Channel) -> View:
        return {"status": outbox.channel_status(work, item.name)}

    def actions(self, actor: Actor, item: Channel) -> View:
        sending = actor.action(Permission.CONFIGURE, None if item.enabled else _TURNED_OFF)
        return {**super().actions(actor, item), "test": sending, "replay": sending}

    def _prepare_to_send(self, work: Work, actor: Actor, name: str) -> None:
        actor.require(Permission.CONFIGURE)
        if not self.find(work.config(), name).enabled:
            raise Conflict(_TURNED_OFF)
        work.wake(Wake.DELIVERIES)


def drop_pending(work: Work, channel: str) -> None:
    reason = "the channel was deleted or turned off"
    which = (deliveries.c.channel == channel, outbox.IS_PENDING)
    if dropped := outbox.finish(work, DeliveryState.DROPPED, reason, *which):
        log.warning("deliveries dropped", channel=channel, count=len(dropped), reason=reason)


channels = Channels()
