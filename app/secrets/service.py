"""Storing, listing and deleting secrets. Nothing here returns a value."""

import copy
import re
from collections.abc import Collection
from datetime import datetime
from itertools import count
from typing import TypedDict

from sqlalchemy import delete, func, select
from sqlalchemy.dialects.postgresql import insert

from app.access import audit
from app.access.roles import Action, Actor, Permission
from app.base.errors import Conflict, Invalid, NotFound, Unavailable
from app.base.secret_fields import Purpose
from app.base.secrets import PREFIX, REFERENCE_PATTERN, Origin
from app.config_files.document import SECTIONS
from app.domain.config.snapshot import Config
from app.resources.findings import Finding, Setup
from app.resources.missing_requirements import unmet_requirements
from app.resources.secret_destinations import check_new_secret_url, local_secret_names
from app.resources.secret_users import secret_users
from app.store import configuration as store
from app.store.db import NOW, AnyRow
from app.store.paging import Page, PageRequest, read_page
from app.store.runtime import Runtime, UnitOfWork, transactional
from app.store.stored_secrets import names_given_to_jobs, seal_secret, writers_of_secrets
from app.store.tables.config import config_head, stored_secrets

LARGEST_VALUE = 16 * 1024
# Every event is searched for every value, so their total has a limit too.
LARGEST_TOTAL = 512 * 1024

_UNUSABLE_CHARACTER = re.compile("[\x00\ud800-\udfff]")
_RESOURCE_OF_KIND = {resource.kind.name: resource for resource in SECTIONS.values()}


class UserView(TypedDict):
    kind: str
    name: str


class SecretView(TypedDict):
    name: str
    created_at: datetime
    updated_at: datetime
    updated_by: str
    # Where this process takes the value from. None if it cannot be decrypted.
    origin: Origin | None
    usable_by_jobs: bool
    used_by: list[UserView]
    warnings: list[str]
    actions: dict[str, Action]


@transactional
def list_secrets(work: UnitOfWork, actor: Actor, page: PageRequest) -> Page[SecretView]:
    actor.require(Permission.VIEW)
    config = work.config()
    return read_page(
        work, select(stored_secrets), page, lambda row: _present(work.runtime, actor, config, row)
    )


@transactional
def get_secret(work: UnitOfWork, actor: Actor, name: str) -> SecretView:
    actor.require(Permission.VIEW)
    return _present(work.runtime, actor, work.config(), _find(work, name))


@transactional
def missing_secrets(work: UnitOfWork, actor: Actor) -> list[Finding]:
    actor.require(Permission.VIEW)
    return [one for one in unmet_requirements(Setup(work.config(), work.now(), work)) if one.secret]


def store_secret(runtime: Runtime, actor: Actor, name: str, value: str) -> SecretView:
    """Create or replace it."""
    actor.require(Permission.CONFIGURE)
    _check_name(name)
    _check_value(value)
    _check_suits_its_users(runtime, name, value)

    def save(work: UnitOfWork) -> None:
        config = store.begin_change(work, runtime.configs)
        actor.require(_permission_to_change(config, name, name in names_given_to_jobs(work)))
        check_new_secret_url(work, actor, config, name)
        _write(work, actor, name, value)

    runtime.run(save)
    return get_secret(runtime, actor, name)


def store_new_secret(runtime: Runtime, actor: Actor, item_name: str, field: str, value: str) -> str:
    """Store a value for an item's field, under a name that nothing has yet. Returns the name."""
    actor.require(Permission.CONFIGURE)
    _check_value(value)

    def save(work: UnitOfWork) -> str:
        config = store.begin_change(work, runtime.configs)
        taken = {*writers_of_secrets(work), *local_secret_names(work), *secret_users(config)}
        name = _free_name(_stem_for(item_name, field), taken)
        _write(work, actor, name, value)
        return name

    name = runtime.run(save)
    # So that the caller can use it at once.
    runtime.current_config()
    return name


def delete_secret(runtime: Runtime, actor: Actor, name: str) -> str | None:
    """One that is in use can be deleted too, since it may have leaked. Then returns a warning."""
    actor.require(Permission.CONFIGURE)

    def erase(work: UnitOfWork) -> None:
        config = store.begin_change(work, runtime.configs)
        actor.require(_permission_to_change(config, name, _find(work, name).was_given_to_job))
        _erase(work, actor, name)

    runtime.run(erase)
    users = dict.fromkeys(map(str, secret_users(runtime.current_config()).get(name, ())))
    if users and runtime.secrets.get(name) is None:
        return f"{name} is still needed by {', '.join(users)}."
    return None


def delete_replaced_secret(
    runtime: Runtime, actor: Actor, item_name: str, field: str, name: str
) -> None:
    """Delete it if `store_new_secret` named it for that field, and nothing needs it now."""
    actor.require(Permission.CONFIGURE)
    if not re.fullmatch(rf"{_stem_for(item_name, field)}(_\d+)?", name):
        return

    def erase(work: UnitOfWork) -> None:
        config = store.begin_change(work, runtime.configs)
        # A job that is still running may print it, and only a stored value is redacted.
        if name not in secret_users(config) and name not in names_given_to_jobs(work):
            _erase(work, actor, name)

    runtime.run(erase)


def _erase(work: UnitOfWork, actor: Actor, name: str) -> None:
    if work.execute(delete(stored_secrets).where(stored_secrets.c.name == name)).rowcount:
        audit.record(work, actor, "alert.secret.delete", name)


def _check_name(name: str) -> None:
    if not re.fullmatch(REFERENCE_PATTERN, name):
        raise Invalid("name", f"Use {PREFIX} followed by up to 100 capitals, digits or '_'.")


def _check_value(value: str) -> None:
    if not value.strip():
        raise Invalid("value", "A secret cannot be empty.")
    if _UNUSABLE_CHARACTER.search(value):
        raise Invalid("value", "Remove the NUL or broken character.")
    if len(value.encode()) > LARGEST_VALUE:
        raise Invalid("value", f"A secret can have at most {LARGEST_VALUE // 1024} KiB.")


def _check_suits_its_users(runtime: Runtime, name: str, value: str) -> None:
    """Refuse a value that an item which names it would refuse when it is saved."""
    config = runtime.current_config()
    if runtime.secrets.origin_of(name) not in ("stored", None):
        return
    trial = copy.copy(runtime)
    trial.secrets = runtime.secrets.as_if_stored({name: value})
    for user in secret_users(config).get(name, ()):
        if (user.kind, user.name) not in config.unreadable:
            resource, item = _RESOURCE_OF_KIND[user.kind], config.items_of(user.kind)[user.name]
            try:
                resource.validate_destination(trial, item)
                resource.validate_conflicts(trial, config, item)
            except Invalid as error:
                raise Invalid("value", f"It does not suit {user}. {error.problem}") from None


def _permission_to_change(config: Config, name: str, was_given_to_job: bool) -> Permission:
    is_named_by_job = any(one.purpose is Purpose.JOB for one in secret_users(config).get(name, ()))
    return Permission.EXECUTE if was_given_to_job or is_named_by_job else Permission.CONFIGURE


def _stem_for(item_name: str, field: str) -> str:
    words = f"{item_name}_{field.removesuffix('_ref')}"
    return PREFIX + re.sub("[^A-Z0-9]", "_", words.upper())[:90]


def _free_name(stem: str, taken: Collection[str]) -> str:
    names = (stem if number == 1 else f"{stem}_{number}" for number in count(1))
    return next(one for one in names if one not in taken)


def _write(work: UnitOfWork, actor: Actor, name: str, value: str) -> None:
    _check_has_newest_key(work)
    latest = {
        "sealed": seal_secret(work.runtime.keyring, name, value),
        "is_for_jobs": actor.may(Permission.EXECUTE),
        "updated_at": NOW,
        "updated_by": actor.name,
    }
    new = insert(stored_secrets).values(name=name, created_at=NOW, **latest)
    work.execute(new.on_conflict_do_update(index_elements=["name"], set_=latest))
    total = select(func.sum(func.octet_length(stored_secrets.c.sealed[1])))
    if work.execute(total).scalar_one() > LARGEST_TOTAL:
        raise Conflict(
            f"The stored secrets would be larger than {LARGEST_TOTAL // 1024} KiB in all."
            " Delete those that nothing uses."
        )
    audit.record(work, actor, "alert.secret.set", name)


def _check_has_newest_key(work: UnitOfWork) -> None:
    """What is encrypted under the old key alone would be lost at the end of a rotation."""
    known = work.execute(select(config_head.c.master_key_fingerprints)).scalar_one()
    if not work.runtime.keyring.fits(known[:1]):
        raise Unavailable("The master key is being replaced. Try again once Tocsin has restarted.")


def _find(work: UnitOfWork, name: str) -> AnyRow:
    # A name of another form may be a value that was pasted in the wrong place, so it is not quoted.
    if not re.fullmatch(REFERENCE_PATTERN, name):
        raise NotFound(f"There is no such secret. A secret's name starts with {PREFIX}.")
    row = work.execute(select(stored_secrets).where(stored_secrets.c.name == name)).first()
    if row is None:
        raise NotFound(f"There is no stored secret named {name}.")
    return row


def _present(runtime: Runtime, actor: Actor, config: Config, row: AnyRow) -> SecretView:
    origin = runtime.secrets.origin_of(row.name)
    users = dict.fromkeys((one.kind, one.name) for one in secret_users(config).get(row.name, ()))
    permission = _permission_to_change(config, row.name, row.was_given_to_job)
    return {
        "name": row.name,
        "created_at": row.created_at,
        "updated_at": row.updated_at,
        "updated_by": row.updated_by,
        "origin": origin,
        "usable_by_jobs": row.is_for_jobs,
        "used_by": [{"kind": kind, "name": name} for kind, name in users],
        "warnings": _warnings_about(row.name, origin),
        "actions": {"configure": actor.action(permission)},
    }


def _warnings_about(name: str, origin: Origin | None) -> list[str]:
    if origin is None:
        return [f"{name} cannot be decrypted with this master key. Store it again."]
    if origin == "stored":
        return []
    winner = "An environment variable" if origin == "environment" else "A file"
    return [f"{winner} named {name} wins, so the stored value is not used."]
