"""A thread: a chat message that is kept up to date, with the later news as its replies."""

from collections.abc import Sequence
from datetime import datetime

import msgspec

from app.domain.alerts.model import Ending
from app.domain.events.model import Event


class ThreadAlert(msgspec.Struct, array_like=True, gc=False):
    """One of the alerts that a thread is about, as it stands now."""

    key: str
    id: int
    event: Event
    started_at: datetime
    # None while the channel must take it for firing.
    resolved_at: datetime | None
    ending: Ending | None
    recovery: str | None
    # The note and the page of the message that added it to the thread.
    note: str | None
    page_id: int | None
    acknowledged_by: str | None
    # The author and the end of the silence over it that ends last.
    silence: tuple[str, datetime] | None


class OnCall(msgspec.Struct, gc=False):
    rota: str
    # None if no one is on call.
    person: str | None
    # The chat service's id for them, if Tocsin knows it.
    member: str | None = None


class Thread(msgspec.Struct, gc=False):
    """What a channel is told about the thread in which a message belongs."""

    # The service's id for its first message. None if the message belongs in no thread yet.
    id: str | None = None
    # The service has said that its first message can no longer be edited or replied to.
    is_gone: bool = False
    # Read only for an edit.
    alerts: Sequence[ThreadAlert] = ()
    on_call: Sequence[OnCall] = ()
