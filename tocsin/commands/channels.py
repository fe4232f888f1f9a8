import re
import sys
from itertools import count
from pathlib import Path

import click

from tocsin.commands.message_tests import await_results, why_undelivered
from tocsin.commands.named import NamedNoun
from tocsin.local.instance import LocalInstance
from tocsin.remote.api import Failed
from tocsin.remote.session import Noun, Session, add_action, add_list, add_show, with_session
from tocsin.remote.terminal import Item, print_json, relative, say

channels = NamedNoun(
    "channels",
    "Where messages go.",
    {
        "kind": "kind",
        "enabled": "enabled",
        "min severity": "min_severity",
        "pending": lambda channel: channel["status"]["pending"],
        "abandoned": lambda channel: channel["status"]["abandoned"],
        "delivered": lambda channel: relative("last_delivered_at")(channel["status"]),
        "last error": lambda channel: channel["status"]["last_error"],
    },
)


def _create(session: Session, spec: Item) -> None:
    """Add a channel. For a local instance, also ask for its secrets and send a test."""
    if (local := session.api.local) is None:
        channels.create(session, spec)
        return
    if "kind" not in spec:
        raise click.UsageError("Choose the channel's type with --kind.")
    stored: list[str] = []
    try:
        for field, prompt in _secrets_to_ask_for(spec).items():
            if value := _ask(prompt):
                name = _unused_secret_name(
                    session, local, f"{spec['name']}_{field.removesuffix('_ref')}"
                )
                session.api.call("PUT", f"/secrets/{name}", json={"value": value})
                stored.append(name)
                spec[field] = name
                say(f"Stored it as {name}.", err=True)
        channel = session.api.post("/channels", spec)
    except BaseException:
        for name in stored:
            session.api.call("DELETE", f"/secrets/{name}")
        raise
    session.report(channel, f"Added channel {spec['name']}.")
    if channel["actions"]["test"]["allowed"]:
        _send_test(session, spec["name"])


def _secrets_to_ask_for(spec: Item) -> dict[str, str]:
    """The prompt for each field that still needs a secret."""
    # Imported here, so that other commands start quickly.
    from app.base.fields import SecretRef
    from app.domain.channels.kinds import CHANNEL_KINDS

    if spec["kind"] not in CHANNEL_KINDS:
        # The API's error lists the kinds.
        return {}
    fields = CHANNEL_KINDS[spec["kind"]]().fields
    secrets = {name: field for name, field in fields.items() if isinstance(field, SecretRef)}
    wanted = [name for name, field in secrets.items() if field.required]
    match spec["kind"]:
        case "webhook":
            wanted += [] if "url" in spec else ["url_ref"]
            # A receiver that was not written for Tocsin checks no signature.
            is_for_tocsin = spec.get("format", "tocsin") == "tocsin" and "body" not in spec
            wanted += ["secret_ref"] if is_for_tocsin else []
        case "slack" if "channel" in spec and "url_ref" not in spec:
            wanted += ["token_ref", "signing_secret_ref"]
        case "slack" if "token_ref" not in spec:
            wanted.append("url_ref")
        case "email" if "username" in spec:
            wanted.append("password_ref")
        case "ntfy" if "topic" not in spec:
            wanted.append("topic_ref")
    return {name: secrets[name].prompt or name for name in wanted if name not in spec}


def _ask(prompt: str) -> str:
    if sys.stdin.isatty():
        return str(click.prompt(prompt, "", hide_input=True, show_default=False, err=True)).strip()
    return sys.stdin.readline().strip()


def _unused_secret_name(session: Session, local: LocalInstance, purpose: str) -> str:
    """A file or a stored secret of the usual name may serve another channel."""
    taken = {secret["name"] for secret in session.api.page("/secrets", None)["items"]}
    stem = re.sub("[^A-Z0-9]", "_", f"TOCSIN_SECRET_{purpose}".upper())
    names = (f"{stem}_{number}" if number > 1 else stem for number in count(1))
    folder = Path(local.secrets_dir)
    return next(one for one in names if one not in taken and not (folder / one).exists())


def _send_test(session: Session, name: str) -> Item:
    [delivery] = await_results(session, [session.api.post(f"{channels.path_of(name)}/test")])
    if cause := why_undelivered(delivery):
        raise Failed(f"The test message did not arrive: {cause}.")
    say(f"A test message was delivered to {name}.", err=session.as_json)
    return delivery


channels.with_add_and_remove(_create)
add_action(
    channels,
    "replay",
    "Queue its abandoned messages again, and retry its failing ones at once.",
    "Queued {replayed} again, and dropped {skipped} that were out of date.",
    channels.name_argument,
)


@channels.verb
def test(session: Session, name: str) -> None:
    """Send a test message, and wait for the result."""
    delivery = _send_test(session, name)
    if session.as_json:
        print_json(delivery)


@channels.command()
@channels.name_argument
@click.option("--template", help="A template, or a webhook's body. By default, the channel's own.")
@click.option("--alert", "alert_id", type=int, help="An alert id. By default, an example.")
@with_session
def preview(session: Session, name: str, **given: object) -> None:
    """Preview a message, without saving or sending anything."""
    body = {field: value for field, value in given.items() if value is not None}
    shown = session.api.post(f"{channels.path_of(name)}/preview", body)
    session.report(shown, f"{shown['title']}\n{shown['text']}".lstrip())
    if shown["error"]:
        raise Failed(f"The template failed: {shown['error']}")


deliveries = Noun("deliveries", help="Messages to channels, and their delivery status.")
add_list(
    deliveries,
    {
        **{name: name for name in ("id", "channel", "kind", "status", "attempts")},
        "alert": "alert_id",
        "queued": relative("created_at"),
        "detail": "detail",
    },
    {"state": "pending delivered abandoned dropped", "channel": str, "alert_id": int},
)
add_show(deliveries)
