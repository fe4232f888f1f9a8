"""A Slack channel needs a webhook or an app. Its form asks for the simpler one first."""

from collections.abc import Mapping

from api.console.form_controls import Control
from api.console.form_sections import channel_kind_in

WEBHOOK_FIELD = "url_ref"
TOKEN_FIELD = "token_ref"
APP_FIELDS = (TOKEN_FIELD, "channel", "signing_secret_ref", "mention_rotas")
NEEDS_WEBHOOK = "Paste the webhook's URL, or use a Slack app below."

_FIRST = ("name", "kind", WEBHOOK_FIELD)


def is_slack_form(section: str, texts: Mapping[str, str]) -> bool:
    return section == "channels" and channel_kind_in(texts) == "slack"


def webhook_first(inputs: list[Control]) -> list[Control]:
    return sorted(inputs, key=lambda one: one.path not in _FIRST)
