"""Refuses an item that would send a stored secret to a server where its editor could read it."""

from dataclasses import fields
from typing import Any

from app.access.roles import Actor, Permission
from app.base.errors import Invalid
from app.base.secret_fields import Purpose, SecretUse, secrets_in
from app.domain.config.snapshot import Config
from app.resources.secret_users import secret_users
from app.store.db import Transaction
from app.store.stored_secrets import names_stored_by_others

# Together, these say where an item sends its secrets.
_ADDRESS_FIELDS = ("url", "url_ref", "api_url", "host", "port", "tls", "targets")
# The value is itself the address, or it only signs.
_NEVER_SENT = ("url_ref", "secret_ref", "previous_secret_ref")


def check_secret_destinations(tx: Transaction, actor: Actor, before: Config, item: object) -> None:
    """`before` is the configuration without the change. Call it while that is locked."""
    if _goes_to_its_usual_service(item):
        return
    for use in _sent_but_unknown_to(tx, actor, item):
        if not _goes_there_already(before, item, use):
            raise Invalid(
                use.path,
                "Someone else stored this secret, and it would go to a new address."
                " Enter its value again, or ask an admin to save this.",
            )


def check_new_secret_url(tx: Transaction, actor: Actor, config: Config, name: str) -> None:
    """A new value for a secret that is an item's URL moves that item's other secrets."""
    for user in secret_users(config).get(name, ()):
        item = config.items_of(user.kind).get(user.name)
        if getattr(item, "url_ref", None) != name:
            continue
        for use in _sent_but_unknown_to(tx, actor, item):
            raise Invalid(
                "value",
                f"Someone else stored {use.reference}, which {user} would send to this address."
                " Store that secret again first, or ask an admin.",
            )


def _sent_but_unknown_to(tx: Transaction, actor: Actor, item: object) -> list[SecretUse]:
    # A job can read every stored secret, so there is nothing to keep from whoever may start one.
    if actor.may(Permission.EXECUTE):
        return []
    sent = [
        use
        for use in secrets_in(item)
        if use.purpose is Purpose.RECEIVER and use.path not in _NEVER_SENT
    ]
    stored_by_others = names_stored_by_others(tx, actor.name) if sent else ()
    return [use for use in sent if use.reference in stored_by_others]


def _goes_to_its_usual_service(item: Any) -> bool:
    """Such as PagerDuty's own API, which shows the editor nothing."""
    defaults = {one.name: one.default for one in fields(item) if one.name in _ADDRESS_FIELDS}
    return any(defaults.values()) and _address_of(item) == defaults


def _goes_there_already(before: Config, item: object, use: SecretUse) -> bool:
    users = secret_users(before).get(use.reference, ())
    return any(
        type(other) is type(item)
        and _address_of(other) == _address_of(item)
        and use in secrets_in(other)
        for other in (before.items_of(user.kind).get(user.name) for user in users)
    )


def _address_of(item: Any) -> dict[str, object]:
    return {
        one.name: getattr(item, one.name) for one in fields(item) if one.name in _ADDRESS_FIELDS
    }
