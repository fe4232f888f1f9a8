"""Checks a sender's post, reads its events and commits them."""

import time
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Any

import structlog

from app.base.egress.policy import Address
from app.base.errors import (
    DomainError,
    Forbidden,
    NotFound,
    TooLarge,
    Unauthenticated,
    Unavailable,
    Unreadable,
)
from app.base.redaction import Redactor
from app.decide.model import Input, Receipt, input_of, received
from app.domain.config.snapshot import Config
from app.domain.events.alertmanager_labels import add_peer_labels
from app.domain.events.model import FIRING, Cause, Event, dedup_key
from app.domain.events.raw import RawBody
from app.domain.events.severity import INFO
from app.domain.sources.body import LARGEST_BODY, TOO_DEEP, TOO_LARGE
from app.domain.sources.content import content_of
from app.domain.sources.model import SIGNATURE_HEADER, Post, Source
from app.domain.sources.netgroups import netgroup_of
from app.domain.sources.reading import events_among, read_entries
from app.intake.confirmations import with_link_sealed
from app.intake.peers import check_allowed, sender_address
from app.pipeline.committer import Committer
from app.pipeline.service import LARGEST_BATCH, Outdated
from app.store.credentials import SHORTEST_OWN_TOKEN, Credentials, hook_keys
from app.store.runtime import Runtime

log = structlog.get_logger()

# For each source, in each API process.
REFUSALS_KEPT_PER_MINUTE = 20

_REFUSALS = (Forbidden, Unauthenticated, TooLarge, Unreadable)


class Intake:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._committer = Committer(runtime)
        self._refusal_times: defaultdict[str, deque[float]] = defaultdict(
            lambda: deque(maxlen=REFUSALS_KEPT_PER_MINUTE)
        )

    def receive(self, post: Post) -> list[Receipt]:
        """One receipt for each alert in the post. When this returns, they are committed."""
        # The cached configuration is almost always current, and the commit checks that for free.
        config = self._runtime.configs.cached
        if not self._has_token(config, post.token):
            return self._receive_with(post, self._current_config())
        try:
            return self._accept(post, config, verify_revision=True)
        except Outdated:
            return self._receive_with(post, self._current_config())
        except _REFUSALS as refusal:
            current = self._current_config()
            if current is not config:
                return self._receive_with(post, current)
            self._record_refusal(post, config, refusal)
            raise

    async def receive_small(self, post: Post) -> list[Receipt] | None:
        """`receive` for an event loop. None if nothing was stored, and only `receive` can go on."""
        config = self._runtime.configs.cached
        if not self._has_token(config, post.token):
            return None
        try:
            inputs = self._checked_inputs(post, config)
            if len(inputs) > LARGEST_BATCH:
                return None
            with _as_server_error():
                return _shown(inputs, await self._committer.commit_small(config, inputs))
        except (Outdated, *_REFUSALS):
            return None

    def is_cached_token(self, token: str) -> bool:
        return self._has_token(self._runtime.configs.cached, token)

    def check_token(self, token: str) -> None:
        self._credentials(token, self._current_config())

    def was_crowded(self) -> bool:
        return self._committer.was_crowded()

    def _receive_with(self, post: Post, config: Config) -> list[Receipt]:
        try:
            return self._accept(post, config, verify_revision=False)
        except _REFUSALS as refusal:
            self._record_refusal(post, config, refusal)
            raise

    def _accept(self, post: Post, config: Config, *, verify_revision: bool) -> list[Receipt]:
        inputs = self._checked_inputs(post, config)
        with _as_server_error():
            receipts = self._committer.commit(config, inputs, verify_revision=verify_revision)
        return _shown(inputs, receipts)

    def _checked_inputs(self, post: Post, config: Config) -> list[Input]:
        credentials = self._credentials(post.token, config)
        address = self._address(post)
        self._check_sender(post, credentials, address)
        try:
            return self._read(post, credentials.source, _peer_labels(address, config), config)
        except RecursionError:
            raise Unreadable(TOO_DEEP) from None

    def _current_config(self) -> Config:
        with _as_server_error():
            return self._runtime.current_config()

    def _credentials(self, token: str, config: Config) -> Credentials:
        if credentials := self._find(token, config):
            return credentials
        if len(token) >= SHORTEST_OWN_TOKEN and (missing := self._missing_secrets(config)):
            log.warning("a source's token cannot be read", secrets=missing)
            raise Unavailable("Tocsin cannot read the secret that holds a source's token.")
        raise NotFound("No source has this token. Copy the source's hook_path again.")

    def _missing_secrets(self, config: Config) -> list[str]:
        references = filter(None, (source.token_ref for source in config.sources.values()))
        return [name for name in references if self._runtime.secrets.get(name) is None]

    def _has_token(self, config: Config, token: str) -> bool:
        try:
            return self._find(token, config) is not None
        except Unavailable:
            # Its source cannot be read in this revision, and may have been fixed since.
            return False

    def _find(self, token: str, config: Config) -> Credentials | None:
        return hook_keys(self._runtime.keyring, config).find(token, self._runtime.secrets)

    def _address(self, post: Post) -> Address:
        proxies = self._runtime.settings.trusted_proxies
        forwarded_for = post.headers.get("X-Forwarded-For") if proxies else None
        return sender_address(post.peer, forwarded_for, proxies)

    def _check_sender(self, post: Post, credentials: Credentials, address: Address) -> None:
        check_allowed(address, self._runtime.settings.hook_allow)
        if len(post.body) > LARGEST_BODY:
            raise TooLarge(TOO_LARGE)
        source = credentials.source
        if not source.is_signed(post, credentials.signing_secrets) and source.require_signature:
            raise Unauthenticated(f"This source takes signed posts only. Send {SIGNATURE_HEADER}.")

    def _read(
        self, post: Post, source: Source, peer_labels: dict[str, str], config: Config
    ) -> list[Input]:
        if post.is_from_prometheus and not source.resends:
            raise Unreadable(
                f"This source is of kind {source.kind}. Prometheus needs its own kind."
            )
        content = content_of(post) if post.content is None else post.content
        document, entries = read_entries(source, content, datetime.now(UTC))
        events = events_among(entries)
        redactor = self._runtime.redactor(config)
        raw = self._kept(source, document, redactor)
        if not entries and (reason := source.why_ignored(document)):
            return [_record_of(Cause.IGNORED, source, peer_labels, reason, raw)]
        for event in events:
            add_peer_labels(event, peer_labels)
        inputs = received(events, redactor, raw)
        return [
            next(inputs)
            if isinstance(one, Event)
            else _record_of(Cause.REFUSED, source, peer_labels, one.reason, raw)
            for one in entries
        ]

    def _kept(self, source: Source, document: Any, redactor: Redactor) -> RawBody | None:
        if not source.keeps_raw_body:
            return None
        document = with_link_sealed(self._runtime.keyring, source, document)
        return RawBody(document, redactor, source.fields_to_redact(document))

    def _record_refusal(self, post: Post, config: Config, refusal: DomainError) -> None:
        credentials = self._find(post.token, config)
        if credentials is None:
            return
        source = credentials.source
        times = self._refusal_times[source.name]
        if len(times) == times.maxlen and time.monotonic() - times[0] < 60:
            return
        times.append(time.monotonic())
        redactor = self._runtime.redactor(config)
        # It may quote the body.
        reason = redactor.text(str(refusal))
        log.warning("post refused", source=source.name, reason=reason)
        raw = None
        if isinstance(refusal, Unreadable):
            # If it is JSON, it is kept, so that a mapping can be tried on it.
            with suppress(DomainError, RecursionError):
                raw = self._kept(source, source.read(content_of(post)), redactor)
        peer_labels = _peer_labels(self._address(post), config)
        entry = _record_of(Cause.REFUSED, source, peer_labels, reason, raw)
        self._committer.commit(config, [entry], verify_revision=False)


@contextmanager
def _as_server_error() -> Iterator[None]:
    """Senders do not retry a refusal, so Tocsin's own failures must answer 503."""
    try:
        yield
    except (NotFound, *_REFUSALS):
        log.exception("post failed")
        raise Unavailable("Tocsin cannot accept this right now. Its log has the cause.") from None


def _shown(inputs: list[Input], receipts: list[Receipt]) -> list[Receipt]:
    return [] if inputs and inputs[0].cause is Cause.IGNORED else receipts


def _peer_labels(address: Address, config: Config) -> dict[str, str]:
    netgroup = netgroup_of(address, config.netgroups.values())
    return {"peer_ip": str(address), "peer_netgroup": netgroup}


def _record_of(
    cause: Cause, source: Source, peer_labels: dict[str, str], reason: str, raw: RawBody | None
) -> Input:
    """An event that says why a post, or one entry of it, gave no alert."""
    event = Event(
        source=source.name,
        kind=source.kind,
        name="Refused post" if cause is Cause.REFUSED else "Post without an alert",
        status=FIRING,
        severity=INFO,
        summary=reason,
        labels=peer_labels,
    )
    return input_of(cause, dedup_key(event), event, raw=raw)
