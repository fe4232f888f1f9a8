"""Sends what channels render, and passes each response back to its channel."""

from collections.abc import Callable, Sequence

from app.base.egress.http import HttpClient
from app.base.egress.messages import Request
from app.base.egress.smtp import Mailer
from app.base.egress.trust import TrustStore
from app.domain.channels.context import RenderContext
from app.domain.channels.model import Channel
from app.domain.config.snapshot import Config
from app.domain.messages.model import DeliveryKind, Message, Result
from app.store.runtime import Runtime


class NoAddress(Exception):
    """A message was queued for a channel that only serves people's contacts."""


def sendable_channels(config: Config) -> dict[str, Channel]:
    """A channel whose settings cannot be read keeps its messages until they are fixed."""
    enabled = config.enabled_channels
    return {
        name: one for name, one in enabled.items() if ("channel", name) not in config.unreadable
    }


class Transports:
    """Create it after forking, and use it from one thread at a time."""

    def __init__(self, runtime: Runtime) -> None:
        trust = TrustStore(runtime.settings.ca_bundle)
        self._http = HttpClient(runtime.policy, trust)
        self._mail = Mailer(runtime.policy, trust)
        self._context = RenderContext(runtime.secrets, runtime.settings, runtime.keyring)

    @property
    def is_busy(self) -> bool:
        return self._http.is_busy or self._mail.is_busy

    def send(
        self, channel: Channel, messages: Sequence[Message], on_done: Callable[[Result], None]
    ) -> None:
        """Start sending the rows as one message. Unless this raises, `on_done` is called once."""
        # These go to the room that their key names, which may be a person's.
        is_addressed = messages[0].kind in (DeliveryKind.EDIT, DeliveryKind.ANSWER)
        if messages[0].address is None and not (is_addressed or channel.has_own_address):
            raise NoAddress("the channel has no address of its own")
        outgoing = channel.render(messages, self._context)
        if isinstance(outgoing, Request):
            outgoing.timeout = channel.timeout
            self._http.start(outgoing, lambda response: on_done(channel.read_answer(response)))
        else:
            self._mail.start(outgoing, lambda reply: on_done(channel.read_answer(reply)))

    def advance(self, patience: float) -> None:
        if self._http.is_busy:
            self._http.advance(patience)
            patience = 0
        if self._mail.is_busy:
            self._mail.advance(patience)
