"""Tocsin's own body, which a webhook sends by default."""

from collections.abc import Sequence

from app.base.fields import JsonObject
from app.domain.alerts.holding import TIME_RAN_OUT
from app.domain.alerts.model import alert_url
from app.domain.alerts.subject import subject_of
from app.domain.channels.context import RenderContext
from app.domain.events.model import Event
from app.domain.messages.model import DeliveryKind, Message

CONTRACT_VERSION = 1


def own_content(
    messages: Sequence[Message], link: str | None, context: RenderContext
) -> JsonObject:
    first, public_url = messages[0], context.settings.public_url
    if (approval := first.approval) is not None:
        url = context.link_to(approval)
        shown = {"pending": approval.pending, "expiresAt": approval.expires_at, "url": url}
        return {"event": first.kind, "approval": shown}
    if first.address is not None:
        return {
            **_for_person(messages, link, public_url),
            "recipient": {"person": first.person, "to": first.address},
        }
    if first.group_key is None:
        return _entry(first, public_url)
    return _group(first.group_key, messages, [_entry(one, public_url) for one in messages])


def _entry(message: Message, public_url: str) -> JsonObject:
    return {"event": message.kind, "alert": _alert(message, public_url)}


def _group(key: str, messages: Sequence[Message], entries: Sequence[JsonObject]) -> JsonObject:
    numbered = [{"id": one.id, **entry} for one, entry in zip(messages, entries, strict=True)]
    return {"event": "group", "group": key, "messages": numbered}


def _for_person(messages: Sequence[Message], link: str | None, public_url: str) -> JsonObject:
    first = messages[0]
    if first.kind is DeliveryKind.HANDOVER:
        return {"event": first.kind, "text": first.note}
    # An alert that was paged again while its first page waited is listed once.
    messages = list({one.alert_id: one for one in messages}.values())
    entries = [{**_entry(one, public_url), "reason": one.note} for one in messages]
    for entry in entries if link else ():
        entry["alert"]["acknowledgeUrl"] = link
    return entries[0] if len(entries) == 1 else _group(first.recipient, messages, entries)


def _alert(message: Message, public_url: str) -> JsonObject:
    event = message.about
    return {
        "id": message.alert_id,
        "rule": event.name,
        "title": event.name,
        "subject": event.instance or event.host,
        # `subject` is older, and receivers rely on its meaning.
        "about": subject_of(event),
        "severity": event.severity,
        "summary": event.summary,
        "value": event.value,
        "threshold": event.threshold,
        "startedAt": message.started_at,
        "firedAt": message.fired_at,
        "resolvedAt": message.resolved_at if message.is_resolved else None,
        "source": event.source,
        "host": event.host,
        "labels": event.labels,
        "annotations": event.annotations,
        "url": alert_url(public_url, message.alert_id),
        "sourceUrl": event.url or None,
        **_log(message, event),
        **_run_report(message),
    }


def _run_report(message: Message) -> JsonObject:
    report: JsonObject = {}
    if (hold := message.hold) is not None:
        # A held page leaves at its time, even before a sweep has recorded that.
        ending = hold.ending or (TIME_RAN_OUT if message.held_until else None)
        report["hold"] = {"waitsFor": hold.waits_for, "tried": hold.tried, "ending": ending}
    if message.evidence:
        report["evidence"] = [
            {"runbook": one.runbook, "step": one.step, "text": one.text} for one in message.evidence
        ]
    return report


def _log(message: Message, event: Event) -> JsonObject:
    if event.log is None or message.fired_at is None:
        return {}
    line = {
        "id": event.fingerprint,
        "type": "alert",
        "message": event.summary,
        "fields": event.log.fields,
        "dropped": event.log.dropped,
        "repeats": message.repeats,
        "created_at": int(message.fired_at.timestamp()),
    }
    return {"log": line}
