"""What the form of a particular section knows beyond the published schema."""

from collections.abc import Mapping
from typing import cast

from api.console.form_controls import Control
from api.console.step_form import shape_of_steps
from app.base.fields import SecretRef, fields_of
from app.config_files.shapes import Shape, shape_of_items
from app.domain.channels.kinds import CHANNEL_KINDS
from app.domain.channels.model import Channel
from app.domain.rules.model import JOB_GUARDRAILS, ONLY_FOR_JOBS, ONLY_FOR_RUNBOOKS
from app.domain.runbooks.run import RUNBOOK

_SELDOM_USED = (
    "retry priority stop approval_ttl verify_within targets env secret_env action.grace"
    " action.timeout action.cwd mapping require_signature token_ref watchdog watchdog_timeout"
    " ignore_labels signature_header timestamp_header allowed_fields labels token_name"
    " git.url_ref action.kubeconfig action.context"
)
# A channel shows these, and what its kind requires.
_USUAL_FOR_CHANNELS = (
    "enabled min_severity approvals topic token_ref secret_ref port username password_ref"
    " channel signing_secret_ref mention_rotas mode callbacks to chat_id format body"
)
# They have no effect on a channel that only carries messages to people.
_NOT_FOR_TWILIO = "min_severity when approvals group_by group_wait group_interval remind_every"
# By kind and field, where users get it from.
_WHERE_TO_FIND = {
    ("slack", "token_ref"): (
        "Create the app from the manifest on the Slack app page, and install it."
        " Its OAuth & Permissions page then shows the token, which starts with xoxb-."
    ),
    ("slack", "channel"): "Such as #alerts. If it is private, invite the app to it.",
    ("slack", "signing_secret_ref"): (
        "On the app's Basic Information page. Give it if Slack can reach Tocsin."
        " Without it, buttons are links to the console."
    ),
    ("slack", "url_ref"): (
        "At api.slack.com/apps, create an app and turn on its Incoming Webhooks."
        " Add one for the channel, and copy its URL."
    ),
    ("discord", "url_ref"): (
        "In Discord, open the channel's settings, then Integrations, Webhooks, New Webhook"
        " and Copy Webhook URL."
    ),
    ("teams", "url_ref"): (
        "In Teams, open the channel's menu, then Workflows. Choose “Send webhook alerts to a"
        " channel”, save it, and copy its link."
    ),
    ("telegram", "token_ref"): "Send /newbot to @BotFather in Telegram. It answers with the token.",
    ("telegram", "chat_id"): (
        "Add the bot to the chat and write there. Then open api.telegram.org/botTOKEN/getUpdates,"
        " with your token for TOKEN, and copy the id under chat. For a public channel, write its"
        " @name."
    ),
    ("ntfy", "topic"): "The topic that you subscribe to in the ntfy app.",
    ("ntfy", "token_ref"): "Only for a protected topic. In ntfy, see Account, Access tokens.",
    ("email", "password_ref"): "That of the SMTP account. Some providers want an app password.",
    ("email", "host"): "Your mail provider's SMTP server, such as smtp.example.com.",
    ("twilio", "account_sid"): "In Twilio's console, under Account Info. It starts with AC.",
    ("twilio", "token_ref"): "Next to the account SID. An API key does not work.",
    ("pagerduty", "routing_key_ref"): (
        "In PagerDuty, open the service's Integrations, add Events API v2,"
        " and copy its Integration Key."
    ),
    ("goalert", "token_ref"): (
        "In GoAlert, open the service's Integration Keys and add one of the type Generic API."
        " The key follows token= in its URL."
    ),
    ("webhook", "url"): "Your receiver's https URL. If it holds a token, use “Secret URL” instead.",
    ("webhook", "secret_ref"): "Any long random text, if your receiver checks Tocsin's signature.",
}
# By the kind of check.
_TARGETS = {
    "tcp": "Hosts and ports, such as db.lan:5432.",
    "ping": "Hosts, such as gw.lan.",
    "http": "URLs, such as https://shop.lan/health.",
}
_COMMAND = {"type": "array", "items": {"type": "string"}, "like": "argv", "title": "Command"}
_LIMIT = {"type": "string", "title": "Limit"}


def shape_of_form(section: str) -> Shape:
    """A job that a person starts is a part of a schedule."""
    return shape_of_items("schedules" if section == "jobs" else section)


def shapes_for(section: str, texts: Mapping[str, str]) -> dict[str, Shape]:
    """By path, what to add to a field's shape."""
    if section == "channels":
        return _shapes_for_channel(channel_kind_in(texts))
    if section == "checks":
        return {"targets": {"description": _TARGETS.get(texts.get("kind") or "tcp", "")}}
    if section == "runbooks":
        return {"steps": shape_of_steps()}
    if section == "rules" and _runs_job(texts):
        target = _COMMAND if texts["action.kind"] == "shell" else _LIMIT
        guardrails = {field: {"default": default} for field, default in JOB_GUARDRAILS.items()}
        return {**guardrails, "targets": {"additionalProperties": target}}
    return {}


def is_offered(section: str, texts: Mapping[str, str], control: Control) -> bool:
    if section == "jobs":
        return control.path.startswith(("action.", "require_approval", "approval_ttl"))
    if section == "channels" and channel_kind_in(texts) == "twilio":
        return control.path not in _NOT_FOR_TWILIO.split()
    if section == "channels":
        return control.path != "approvals" or not _channel_model(channel_kind_in(texts)).pages
    if section == "rules" and control.path == "targets":
        return texts.get("action.kind") in ("shell", "playbook")
    if section == "rules" and control.path in ONLY_FOR_RUNBOOKS:
        return texts.get("action.kind") == RUNBOOK
    return section != "rules" or _runs_job(texts) or control.path not in ONLY_FOR_JOBS


def is_seldom_used(section: str, texts: Mapping[str, str], control: Control) -> bool:
    if control.is_required:
        return False
    if section != "channels":
        return not {control.path, *control.path.split(".")}.isdisjoint(_SELDOM_USED.split())
    if control.path == "group_by":
        return proposed_grouping(texts) is None
    if (channel_kind_in(texts), control.path) == ("slack", "url_ref"):
        return False
    is_only_address = control.path == "url" and control.default is None
    return control.path not in _USUAL_FOR_CHANNELS.split() and not is_only_address


def channel_kind_in(texts: Mapping[str, str]) -> str:
    """The kind that is chosen, or else the one that a new form starts with."""
    return texts["kind"] if texts.get("kind") in CHANNEL_KINDS else next(iter(CHANNEL_KINDS))


def proposed_grouping(texts: Mapping[str, str]) -> str | None:
    fields = _channel_model(channel_kind_in(texts)).proposed_group_by
    return ", ".join(fields) if fields else None


def _channel_model(kind: str) -> type[Channel]:
    return cast(type[Channel], CHANNEL_KINDS[kind].model)


def _shapes_for_channel(kind: str) -> dict[str, Shape]:
    fields = fields_of(CHANNEL_KINDS[kind].model)
    shapes: dict[str, Shape] = {name: {} for name in fields}
    for name, field in fields.items():
        if isinstance(field, SecretRef) and field.prompt and (field.required or kind == "slack"):
            shapes[name]["title"] = field.prompt
        if advice := _WHERE_TO_FIND.get((kind, name)):
            shapes[name]["description"] = advice
    shapes["group_by"]["default"] = fields["group_by"].load_default()
    return shapes


def _runs_job(texts: Mapping[str, str]) -> bool:
    return texts.get("action.kind", "notify") != "notify"
