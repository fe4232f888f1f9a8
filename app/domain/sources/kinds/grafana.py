"""Grafana's webhook contact point: Alertmanager's shape, with its own signature."""

import time
from dataclasses import dataclass
from typing import Annotated, Any

from app.base.errors import Unauthenticated
from app.base.fields import Choice, Name, doc
from app.domain.events.model import Event
from app.domain.sources.kinds.alertmanager import AlertmanagerSource
from app.domain.sources.model import Post, SourceSchema, Unusable, is_signature_of
from app.domain.sources.values import text_of

OLDEST_SIGNATURE_SECONDS = 300

# Grafana's own fields of an alert, and the annotations that they become.
_EXTRAS = {"dashboardURL": "dashboard_url", "panelURL": "panel_url", "values": "values"}


@dataclass(frozen=True, kw_only=True)
class GrafanaSource(AlertmanagerSource):
    kind: Annotated[str, Choice(["grafana"])]
    signature_header: Annotated[str, Name()] = "X-Grafana-Alerting-Signature"
    timestamp_header: Annotated[
        str, Name(metadata=doc("If Grafana sends it, the signature covers it too."))
    ] = "X-Grafana-Alerting-Timestamp"

    def is_signed(self, post: Post, secrets: list[str]) -> bool:
        has_our_signature = super().is_signed(post, secrets)
        signature = post.headers.get(self.signature_header)
        if signature is None:
            return has_our_signature
        timestamp = post.headers.get(self.timestamp_header)
        signed = post.body if timestamp is None else timestamp.encode() + b":" + post.body
        if not is_signature_of(signed, signature, secrets):
            raise Unauthenticated(
                f"{self.signature_header} does not match the body. In Grafana, set the HMAC secret"
                f" to this source's signing_secret, and any timestamp header to"
                f" {self.timestamp_header}."
            )
        if timestamp is not None and not _is_recent(timestamp):
            raise Unauthenticated(
                "The signature is over 5 minutes from now. Check Grafana's clock."
            )
        return True

    def event(self, alert: dict[str, Any]) -> Event | Unusable:
        event = super().event(alert)
        if isinstance(event, Event):
            extras = {name: text_of(alert[own]) for own, name in _EXTRAS.items() if alert.get(own)}
            event.annotations = {**extras, **event.annotations}
            # The contact point's Test button.
            event.one_shot = (event.name, event.instance) == ("TestAlert", "Grafana")
        return event


class GrafanaSourceSchema(SourceSchema):
    model = GrafanaSource


def _is_recent(timestamp: str) -> bool:
    try:
        return abs(time.time() - float(timestamp)) <= OLDEST_SIGNATURE_SECONDS
    except ValueError:
        return False
