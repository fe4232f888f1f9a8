"""Configuring, testing and replaying channels."""

import uuid
from datetime import timedelta
from typing import TypedDict

from sqlalchemy import delete
from sqlalchemy.dialects.postgresql import insert

from app.access import audit
from app.access.roles import Action, Actor, Permission
from app.base.egress.policy import Refused
from app.base.egress.resolver import checked_addresses
from app.base.errors import Conflict, Invalid
from app.delivery import service as outbox
from app.domain.channels.model import Channel
from app.domain.config import kinds
from app.domain.config.kinds import Spec
from app.domain.config.snapshot import Config
from app.domain.messages.model import DeliveryKind, NewDelivery
from app.domain.rotas.person import hidden_address
from app.resources.service import Resource
from app.store.db import NOW
from app.store.delivery_status import DeliveryView
from app.store.outbox import enqueue
from app.store.runtime import Runtime, UnitOfWork, WorkerTask
from app.store.tables.outbox import (
    channel_health,
    channel_paces,
    channels_off,
    group_holds,
    open_summaries,
)

# Long enough for a phone to ring.
TEST_INCIDENT_LASTS = timedelta(minutes=5)

_TURNED_OFF = "This channel is turned off. Turn it on first."
_ONLY_FOR_PEOPLE = "This channel has no address of its own. Test a person's contact on it."


class ChannelDetails(TypedDict):
    status: outbox.ChannelStatus


class Channels(Resource[Channel]):
    kind = kinds.CHANNEL

    def send_test(self, runtime: Runtime, actor: Actor, name: str) -> DeliveryView:
        """Queue a test message, which takes the same path as any other."""

        def queue(work: UnitOfWork) -> DeliveryView:
            channel, key = self._prepare_to_send(work, actor, name), uuid.uuid4().hex
            if not channel.has_own_address:
                raise Conflict(_ONLY_FOR_PEOPLE)
            [delivery_id] = enqueue(work, [NewDelivery(name, DeliveryKind.TEST, key)])
            if channel.needs_test_resolved:
                later = work.now() + TEST_INCIDENT_LASTS
                enqueue(work, [NewDelivery(name, DeliveryKind.RESOLVED, key, not_before=later)])
            outbox.try_again_now(work, name)
            audit.record(work, actor, "alert.channel.test", name)
            return outbox.find_delivery(work, delivery_id)

        return runtime.run(queue)

    def replay(self, runtime: Runtime, actor: Actor, name: str) -> outbox.ReplayCounts:
        def replay(work: UnitOfWork) -> outbox.ReplayCounts:
            self._prepare_to_send(work, actor, name)
            counts = outbox.replay_abandoned(work, name)
            outbox.try_again_now(work, name)
            audit.record(work, actor, "alert.channel.replay", name, **counts)
            return counts

        return runtime.run(replay)

    def concealed(self, spec: Spec) -> Spec:
        # Knowing an ntfy topic can be enough to read it, and so to use its approval links.
        topic = spec.get("topic")
        return {**spec, "topic": hidden_address(str(topic))} if topic else spec

    def validate(self, item: Channel) -> None:
        item.validate()

    def validate_destination(self, runtime: Runtime, item: Channel) -> None:
        # A channel whose address has become forbidden can still be turned off.
        if not item.enabled:
            return
        for field, destination in item.destinations(runtime.secrets).items():
            try:
                checked_addresses(destination, runtime.policy)
            except Refused as refusal:
                raise Invalid(field, str(refusal)) from None
        item.validate_secrets(runtime.secrets)

    def validate_conflicts(self, runtime: Runtime, config: Config, item: Channel) -> None:
        others = [other for other in config.channels.values() if other.name != item.name]
        item.validate_conflicts(others, runtime.secrets)

    def saved(self, work: UnitOfWork, item: Channel) -> None:
        if item.enabled:
            outbox.try_again_now(work, item.name)
        else:
            outbox.withdraw_pending(work, item.name)
            off = insert(channels_off).values(channel=item.name, since=NOW)
            work.execute(
                off.on_conflict_do_update(index_elements=["channel"], set_={"caught_up_to": 0})
            )

    def removing(self, work: UnitOfWork, config: Config, item: Channel) -> None:
        outbox.forget_pending(work, item.name)
        for table in (channel_health, channel_paces, channels_off, group_holds, open_summaries):
            work.execute(delete(table).where(table.c.channel == item.name))

    def details(
        self, work: UnitOfWork, actor: Actor, config: Config, item: Channel
    ) -> ChannelDetails:
        return {"status": outbox.channel_status(work, item.name)}

    def actions(self, actor: Actor, item: Channel) -> dict[str, Action]:
        sending = actor.action(Permission.CONFIGURE, None if item.enabled else _TURNED_OFF)
        test = (
            sending
            if item.has_own_address
            else actor.action(Permission.CONFIGURE, _ONLY_FOR_PEOPLE)
        )
        return {**super().actions(actor, item), "test": test, "replay": sending}

    def _prepare_to_send(self, work: UnitOfWork, actor: Actor, name: str) -> Channel:
        actor.require(Permission.CONFIGURE)
        if not (channel := self.find(work.config(), name)).enabled:
            raise Conflict(_TURNED_OFF)
        work.wake(WorkerTask.DELIVERIES)
        return channel


channels = Channels()
