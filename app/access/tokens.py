"""API tokens. Only their hashes are stored."""

import hashlib
import secrets
from datetime import datetime
from typing import NotRequired, TypedDict

from sqlalchemy import delete, select
from sqlalchemy.dialects.postgresql import insert

from app.access import audit
from app.access.roles import SYSTEM, Action, Actor, Permission
from app.base.errors import Conflict, NotFound, Unauthenticated
from app.store.db import NOW
from app.store.paging import Page, PageRequest, read_page
from app.store.rows import TokenRow
from app.store.runtime import UnitOfWork, transactional
from app.store.tables.access import tokens

_SHOWN = (tokens.c.id, tokens.c.name, tokens.c.role, tokens.c.created_at, tokens.c.created_by)


class TokenView(TypedDict):
    id: int
    name: str
    role: str
    created_at: datetime
    created_by: str
    actions: dict[str, Action]
    # Only when it is created.
    token: NotRequired[str]


def new_token() -> str:
    # The prefix lets the redactor and secret scanners recognise a leaked token.
    return "tocsin_" + secrets.token_urlsafe(32)


@transactional
def authenticate(work: UnitOfWork, token: str) -> Actor:
    row = work.execute(select(*_SHOWN).where(tokens.c.digest == digest_of(token))).first()
    if row is None:
        raise Unauthenticated("This API token is unknown or was revoked. Ask an admin for one.")
    return Actor(row.name, row.role)


@transactional
def create_token(work: UnitOfWork, actor: Actor, name: str, role: str) -> TokenView:
    actor.require(Permission.MANAGE_ACCESS)
    token = new_token()
    row = _store(work, actor, name, role, token)
    return {**_present(actor, row), "token": token}


@transactional
def ensure_admin_token(work: UnitOfWork, token: str) -> bool:
    """Make `token` the first admin token. False if the instance has had a token before."""
    if work.execute(select(tokens.c.id).limit(1)).first() is not None:
        return False
    _store(work, SYSTEM, "admin", "admin", token)
    return True


@transactional
def list_tokens(work: UnitOfWork, actor: Actor, page: PageRequest) -> Page[TokenView]:
    actor.require(Permission.MANAGE_ACCESS)
    return read_page(work, select(*_SHOWN), page, lambda row: _present(actor, row))


@transactional
def revoke_token(work: UnitOfWork, actor: Actor, name: str) -> None:
    actor.require(Permission.MANAGE_ACCESS)
    # Locked, so that two admins cannot revoke each other at the same moment.
    admins = select(tokens.c.name).where(tokens.c.role == "admin").order_by(tokens.c.id)
    if work.execute(admins.with_for_update()).scalars().all() == [name]:
        raise Conflict("This is the last admin token. Create another before revoking it.")
    if not work.execute(delete(tokens).where(tokens.c.name == name)).rowcount:
        raise NotFound(f"There is no token named {name}.")
    audit.record(work, actor, "access.token.revoke", name)


def _store(work: UnitOfWork, actor: Actor, name: str, role: str, token: str) -> TokenRow:
    row = work.execute(
        insert(tokens)
        .values(
            name=name, role=role, digest=digest_of(token), created_at=NOW, created_by=actor.name
        )
        .on_conflict_do_nothing()
        .returning(*_SHOWN)
    ).first()
    if row is None:
        raise Conflict(f"A token named {name} exists. Revoke it, or choose another name.")
    audit.record(work, actor, "access.token.create", name, role=role)
    return row


def _present(actor: Actor, row: TokenRow) -> TokenView:
    return {
        "id": row.id,
        "name": row.name,
        "role": row.role,
        "created_at": row.created_at,
        "created_by": row.created_by,
        "actions": {"revoke": actor.action(Permission.MANAGE_ACCESS)},
    }


def digest_of(token: str) -> str:
    # A token has 256 random bits, so a slow hash would add nothing.
    return hashlib.sha256(token.encode()).hexdigest()
