"""Links that a person must open before a sender posts alerts. Tocsin never opens one itself.

Such a link acts without signing in. So it is encrypted inside the kept request, and is deleted
with it.
"""

from typing import Any, TypedDict

import msgspec
from sqlalchemy import select

from app.base.keys import Keyring
from app.base.sealing import seal, unseal
from app.domain.events.model import FIRING
from app.domain.events.raw import unpack
from app.domain.sources.kinds.generic import GenericSource
from app.domain.sources.kinds.ready_made import Confirmation, ReadyMadeSource
from app.domain.sources.model import Source
from app.domain.sources.values import object_of, text_of
from app.store.runtime import UnitOfWork
from app.store.tables.alerts import alerts
from app.store.tables.events import events, raw_bodies

MOST_SHOWN = 20

_PURPOSE = "confirmation link"
_SEALED = "[encrypted] "


class ConfirmationView(TypedDict):
    alert_id: int
    url: str


def with_link_sealed(keyring: Keyring, source: Source, document: Any) -> Any:
    for confirmation in _confirmations_of(source):
        if confirmation.field in object_of(document):
            link = text_of(document[confirmation.field]).encode()
            sealed = seal(keyring, _PURPOSE, source.name, link)
            document = {**document, confirmation.field: _SEALED + sealed.hex()}
    return document


def open_confirmations(work: UnitOfWork, source: Source) -> list[ConfirmationView]:
    """Those whose alerts are still open, newest first."""
    return [view for one in _confirmations_of(source) for view in _open(work, source, one)]


def _open(work: UnitOfWork, source: Source, confirmation: Confirmation) -> list[ConfirmationView]:
    of_source = (alerts.c.name == confirmation.alert, alerts.c.source == source.name)
    asking = select(alerts.c.id).where(*of_source, alerts.c.state == FIRING)
    views: list[ConfirmationView] = []
    for alert_id in work.execute(asking.order_by(alerts.c.id.desc()).limit(MOST_SHOWN)).scalars():
        kept = select(raw_bodies.c.packed).join(events, events.c.raw_id == raw_bodies.c.id)
        packed = work.execute(kept.where(events.c.alert_id == alert_id).limit(1)).scalar()
        body = object_of(msgspec.json.decode(unpack(packed))) if packed else {}
        if url := _unsealed(work.runtime.keyring, source, text_of(body.get(confirmation.field))):
            views.append({"alert_id": alert_id, "url": url})
    return views


def _unsealed(keyring: Keyring, source: Source, kept: str) -> str | None:
    try:
        sealed = bytes.fromhex(kept.removeprefix(_SEALED))
    except ValueError:
        return None
    url = (unseal(keyring, _PURPOSE, source.name, sealed) or b"").decode()
    return url if url.startswith("https://") else None


def _confirmations_of(source: Source) -> list[Confirmation]:
    return source.confirmations if isinstance(source, GenericSource | ReadyMadeSource) else []
