"""The firing alerts and their groups, as Alertmanager's API lists them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from operator import attrgetter

import msgspec
from sqlalchemy import Text, cast, func, literal, or_, select

from app.access.roles import Actor, Permission
from app.alerts.standing import NOW_ONCE, SILENCED_IDS
from app.base.web_links import as_web_link
from app.domain.alerts.model import RESENT_ALERT_LASTS
from app.domain.channels.alertmanager_receivers import receiver_of, route_of
from app.domain.channels.model import Channel
from app.domain.config.snapshot import Config
from app.domain.events.alertmanager_view import alertmanager_view
from app.domain.events.model import FIRING, Event, decode_event
from app.domain.policies.inhibitors import Inhibitors
from app.domain.policies.label_matchers import label_of, label_reader_of
from app.domain.policies.silence import Matcher
from app.domain.rules.notify import Notify
from app.pipeline.inhibitors import read_inhibitors
from app.store.alert_queries import BODY, each_firing
from app.store.alert_search import conditions_for, has_id_in
from app.store.runtime import UnitOfWork, transactional
from app.store.tables.alerts import alerts, inhibitors, sightings, watchdogs
from app.store.tables.events import events
from app.store.tables.silences import silenced_alerts, silences

# In Alertmanager every alert has a receiver, and Karma shows none that lacks one.
NO_RECEIVER = "null"

_decode_told = msgspec.json.Decoder(dict[str, int]).decode


@dataclass(frozen=True, kw_only=True)
class AlertFilter:
    matchers: Sequence[Matcher]
    wants_receiver: Callable[[str], bool]
    active: bool
    silenced: bool
    inhibited: bool


class Receiver(msgspec.Struct, gc=False):
    name: str


class Status(msgspec.Struct, rename="camel", gc=False):
    state: str
    silenced_by: Sequence[str] = ()
    inhibited_by: Sequence[str] = ()
    # A maintenance window is a silence here, so this is always empty.
    muted_by: Sequence[str] = ()


class ListedAlert(msgspec.Struct, rename="camel", omit_defaults=True, gc=False):
    labels: dict[str, str]
    annotations: dict[str, str]
    fingerprint: str
    starts_at: datetime
    ends_at: datetime
    updated_at: datetime
    receivers: list[Receiver]
    status: Status
    generator_url: str = msgspec.field(name="generatorURL", default="")


class AlertGroup(msgspec.Struct, rename="camel"):
    labels: dict[str, str]
    receiver: Receiver
    alerts: list[ListedAlert]
    route_labels: dict[str, str] = {}


class _Firing(msgspec.Struct, gc=False):
    # None for a watchdog, which has no alert while it keeps arriving.
    id: int | None
    event: Event
    started_at: datetime
    seen_at: datetime
    expires_at: datetime | None
    told: str


class _Grouping(msgspec.Struct, gc=False):
    """How one channel groups its alerts."""

    receiver: str
    route: str
    # Each label that it groups by, and how to read it. None if it sends each alert alone.
    labels: list[tuple[str, Callable[[Event], str | None]]] | None


class _Destinations(msgspec.Struct, gc=False):
    receivers: list[Receiver]
    # Of the receivers that are wanted.
    groupings: list[_Grouping]


_ACTIVE = Status("active")
_OF_NO_CHANNEL = _Grouping(NO_RECEIVER, "", [("alertname", label_reader_of("name"))])


@transactional
def list_alerts(work: UnitOfWork, actor: Actor, wanted: AlertFilter) -> list[ListedAlert]:
    actor.require(Permission.VIEW)
    return _in_order(alert for _, _, alert in _each_listed(work, work.config(), wanted))


@transactional
def list_groups(work: UnitOfWork, actor: Actor, wanted: AlertFilter) -> list[AlertGroup]:
    """Each channel's alerts, grouped as its messages are."""
    actor.require(Permission.VIEW)
    # By identity, so that two channels of one receiver and route list an alert once.
    members: dict[tuple[tuple[tuple[str, str], ...], str, str], dict[int, ListedAlert]]
    members = defaultdict(dict)
    for event, groupings, alert in _each_listed(work, work.config(), wanted):
        for grouping in groupings:
            if grouping.labels is None:
                labels = sorted(alert.labels.items())
            else:
                labels = [(name, value) for name, read in grouping.labels if (value := read(event))]
            members[tuple(labels), grouping.receiver, grouping.route][id(alert)] = alert
    return [
        AlertGroup(dict(labels), Receiver(name), _in_order(listed.values()))
        for (labels, name, _), listed in sorted(members.items())
    ]


def _in_order(listed: Iterable[ListedAlert]) -> list[ListedAlert]:
    return sorted(listed, key=attrgetter("fingerprint"))


def _grouping_of(channel: Channel) -> _Grouping:
    labels = None
    if channel.group_by is not None:
        fields = sorted(channel.group_by, key=label_of)
        labels = [(label_of(field), label_reader_of(field)) for field in fields]
    return _Grouping(receiver_of(channel), route_of(channel), labels)


def _each_listed(
    work: UnitOfWork, config: Config, wanted: AlertFilter
) -> Iterator[tuple[Event, list[_Grouping], ListedAlert]]:
    firing = [*_open_alerts(work, wanted.matchers), *_arriving_watchdogs(work, wanted.matchers)]
    statuses = _suppressed(work, config, firing)
    # Clients take an alert whose end has passed as resolved.
    unknown_end = work.now() + RESENT_ALERT_LASTS
    destinations_of = _ReceiverFinder(config, wanted.wants_receiver).find
    for one in firing:
        status = statuses.get(one.id, _ACTIVE)
        if not _is_wanted(status, wanted) or not (found := destinations_of(one)).groupings:
            continue
        view = alertmanager_view(one.event, one.started_at)
        yield (
            one.event,
            found.groupings,
            ListedAlert(
                view.labels,
                view.annotations,
                view.fingerprint,
                view.starts_at,
                one.expires_at or unknown_end,
                one.seen_at,
                found.receivers,
                status,
                as_web_link(view.generator_url),
            ),
        )


def _is_wanted(status: Status, wanted: AlertFilter) -> bool:
    if status is _ACTIVE:
        return wanted.active
    return (wanted.silenced or not status.silenced_by) and (
        wanted.inhibited or not status.inhibited_by
    )


def _open_alerts(work: UnitOfWork, matchers: Sequence[Matcher]) -> list[_Firing]:
    has_not_ended = or_(sightings.c.expires_at.is_(None), sightings.c.expires_at > NOW_ONCE)
    query = select(
        alerts.c.id,
        cast(BODY, Text),
        alerts.c.started_at,
        func.coalesce(sightings.c.last_seen_at, alerts.c.last_seen_at),
        sightings.c.expires_at,
        cast(alerts.c.told, Text),
    ).outerjoin_from(alerts, sightings, sightings.c.key == alerts.c.key)
    query = query.where(*conditions_for(work, matchers, alerts.c.state == FIRING, has_not_ended))
    return [
        _Firing(alert_id, decode_event(body), started_at, seen_at, expires_at, told)
        for alert_id, body, started_at, seen_at, expires_at, told in work.execute(query).all()
    ]


def _arriving_watchdogs(work: UnitOfWork, matchers: Sequence[Matcher]) -> Iterator[_Firing]:
    """Karma's health checks look for them."""
    body = select(cast(events.c.body, Text)).where(events.c.id == watchdogs.c.anchor_id)
    query = select(body.scalar_subquery(), *watchdogs.c["armed_at", "seen_at", "due_at"])
    for text, armed_at, seen_at, due_at in work.execute(query.where(watchdogs.c.due_at > NOW_ONCE)):
        event = decode_event(text) if text else None
        if event is not None and all(matcher.matches(event) for matcher in matchers):
            yield _Firing(None, event, armed_at, seen_at, due_at, "{}")


def _suppressed(
    work: UnitOfWork, config: Config, firing: Sequence[_Firing]
) -> dict[int | None, Status]:
    """The status of each alert that is silenced or inhibited."""
    silenced_by = defaultdict(list)
    its_uuid = select(cast(silences.c.uuid, Text)).where(
        silences.c.id == silenced_alerts.c.silence_id
    )
    for alert_id, uuid in work.execute(SILENCED_IDS.add_columns(its_uuid.scalar_subquery())):
        silenced_by[alert_id].append(uuid)
    inhibited_by = _inhibited_by(work, config, firing)
    return {
        alert_id: Status(
            "suppressed", sorted(silenced_by[alert_id]), inhibited_by.get(alert_id, ())
        )
        for alert_id in {*silenced_by, *inhibited_by}
    }


def _inhibited_by(
    work: UnitOfWork, config: Config, firing: Sequence[_Firing]
) -> dict[int, list[str]]:
    """Worked out now, because an alert's row shows its inhibitor only after it is next decided."""
    inhibitions = config.inhibitions
    if (
        inhibitions.is_empty
        or not work.execute(select(literal(1)).select_from(inhibitors).limit(1)).all()
    ):
        return {}
    keys = {one.id: inhibitions.keys_as_target(one.event) for one in firing if one.id is not None}
    stored = read_inhibitors(work, set().union(*keys.values()))
    held_keys, holders = {key for key, _, _ in stored}, Inhibitors(stored)
    inhibitor_ids = {
        one.id: found.alert_id
        for one in firing
        if one.id is not None
        and not held_keys.isdisjoint(keys[one.id])
        and (found := holders.find(inhibitions, one.event, one.id))
    }
    now = work.now()
    fingerprints = {
        alert_id: [alertmanager_view(event, now).fingerprint]
        for alert_id, event in each_firing(work, has_id_in(set(inhibitor_ids.values())))
    }
    return {id_: fingerprints[by] for id_, by in inhibitor_ids.items() if by in fingerprints}


class _ReceiverFinder:
    """Most alerts go to the same few channels, so each list is built once."""

    def __init__(self, config: Config, wants_receiver: Callable[[str], bool]) -> None:
        self._config, self._wants_receiver = config, wants_receiver
        self._has_notify_rules = any(
            rule.is_live and isinstance(rule.action, Notify) for rule in config.rules.in_order
        )
        self._lists: dict[tuple[str, ...], _Destinations] = {}

    def find(self, alert: _Firing) -> _Destinations:
        """From the channels that it is routed to or was sent to."""
        routed = () if alert.id is None else self._routed(alert)
        key = (alert.told, *routed)
        if key not in self._lists:
            known = self._config.channels.keys() & {*routed, *_decode_told(alert.told)}
            channels = (self._config.channels[name] for name in known)
            groupings = [*map(_grouping_of, channels)] or [_OF_NO_CHANNEL]
            self._lists[key] = _Destinations(
                [Receiver(name) for name in sorted({one.receiver for one in groupings})],
                [one for one in groupings if self._wants_receiver(one.receiver)],
            )
        return self._lists[key]

    def _routed(self, alert: _Firing) -> list[str]:
        routed = self._config.router.matching_channels(alert.event)
        # Once it has been sent, its row has the channels that the rules chose.
        if alert.told != "{}" or not self._has_notify_rules:
            return routed
        rules = (match.rule for match in self._config.rules.matching(alert.event))
        actions = (rule.action for rule in rules if rule.is_live)
        return routed + [
            name for one in actions if isinstance(one, Notify) for name in one.channels
        ]
