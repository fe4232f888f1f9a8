"""Refuses an item that would send a secret to a server where its editor could read it."""

from collections.abc import Iterator
from dataclasses import fields
from typing import Any

from sqlalchemy import select

from app.access.roles import Actor, Permission
from app.base.errors import Invalid
from app.base.secret_fields import Purpose, SecretUse, secrets_in
from app.domain.config.snapshot import Config
from app.resources.secret_users import secret_users
from app.store.runtime import UnitOfWork
from app.store.stored_secrets import writers_of_secrets
from app.store.tables.watch import workers

# Together, these say where an item sends its secrets, and who could listen on the way.
_ADDRESS_FIELDS = ("url", "url_ref", "api_url", "host", "port", "tls", "targets", "verify_tls")
# The value is itself the address, or it only signs.
_NEVER_SENT = ("url_ref", "secret_ref", "previous_secret_ref")

_IS_LOCAL = (
    "{name} is set as a variable or a file, and {user} would send it to a new address."
    " Store its value under another name and use that, or ask an admin to save this."
)
_IS_ANOTHERS = (
    "Someone else stored {name}, and {user} would send it to a new address."
    " Enter its value again, or ask an admin to save this."
)
_IS_UNSET = (
    "Store {name} first, or ask an admin to save this."
    " Otherwise {user} would send whatever value someone gives it later."
)


def check_secret_destinations(work: UnitOfWork, actor: Actor, before: Config, item: Any) -> None:
    """`before` is the configuration without the change. Call it while that is locked."""
    if _goes_to_its_usual_service(item):
        return
    for use, refusal in _sent_but_unknown_to(work, actor, item):
        if not _goes_there_already(before, item, use):
            raise Invalid(use.path, refusal.format(name=use.reference, user=item.name))


def check_new_secret_url(work: UnitOfWork, actor: Actor, config: Config, name: str) -> None:
    """A new value for a secret that is an item's URL moves that item's other secrets."""
    for user in secret_users(config).get(name, ()):
        item = config.items_of(user.kind).get(user.name)
        if getattr(item, "url_ref", None) != name:
            continue
        for use, refusal in _sent_but_unknown_to(work, actor, item):
            raise Invalid("value", refusal.format(name=use.reference, user=user))


def local_secret_names(work: UnitOfWork) -> set[str]:
    """Those that this process or any worker has as a variable or a file."""
    reported = work.execute(select(workers.c.local_secrets)).scalars()
    return set(work.runtime.secrets.local_names()).union(*reported)


def _sent_but_unknown_to(
    work: UnitOfWork, actor: Actor, item: object
) -> Iterator[tuple[SecretUse, str]]:
    """Each secret that it sends and whose value the actor did not give, with the refusal."""
    sent = [
        use
        for use in secrets_in(item)
        if use.purpose is Purpose.RECEIVER and use.path not in _NEVER_SENT
    ]
    # Whoever may start a job is trusted with every secret.
    if not sent or actor.may(Permission.EXECUTE):
        return
    local, writers = local_secret_names(work), writers_of_secrets(work)
    for use in sent:
        # This comes first: a variable or a file wins over a stored value of the same name.
        if use.reference in local:
            yield use, _IS_LOCAL
        elif use.reference not in writers:
            yield use, _IS_UNSET
        elif writers[use.reference] != actor.name:
            yield use, _IS_ANOTHERS


def _goes_to_its_usual_service(item: Any) -> bool:
    """Such as PagerDuty's own API, which shows the editor nothing."""
    defaults = {one.name: one.default for one in fields(item) if one.name in _ADDRESS_FIELDS}
    return any(defaults.values()) and _address_of(item) == defaults


def _goes_there_already(before: Config, item: object, use: SecretUse) -> bool:
    users = secret_users(before).get(use.reference, ())
    return any(
        type(other) is type(item) and _adds_no_address(item, other) and use in secrets_in(other)
        for other in (before.items_of(user.kind).get(user.name) for user in users)
    )


def _adds_no_address(item: object, other: object) -> bool:
    new, old = _address_of(item), _address_of(other)
    return set(new.pop("targets", ())) <= set(old.pop("targets", ())) and new == old


def _address_of(item: Any) -> dict[str, Any]:
    return {
        one.name: getattr(item, one.name) for one in fields(item) if one.name in _ADDRESS_FIELDS
    }
