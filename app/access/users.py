"""People who sign in to the console, and their one-time sign-in links."""

import secrets
from datetime import datetime, timedelta
from typing import NotRequired, TypedDict

from sqlalchemy import ColumnElement, delete, exists, select, update
from sqlalchemy.dialects.postgresql import insert

from app.access import audit
from app.access.roles import SYSTEM, Action, Actor, Permission
from app.access.tokens import digest_of
from app.base.errors import Conflict, NotFound
from app.store.db import NOW, Transaction
from app.store.paging import Page, PageRequest, read_page
from app.store.rows import UserRow
from app.store.runtime import UnitOfWork, transactional
from app.store.tables.access import sessions, users
from app.store.tables.chat import slack_members

LINK_LASTS = timedelta(hours=24)
FIRST_USER = "admin"

_BY_PROVIDER = "This user signs in through the identity provider, whose groups decide the role."
_NOT_ON_YOURSELF = "You cannot do this to yourself. Ask another admin."


class UserView(TypedDict):
    id: int
    name: str
    role: str
    created_at: datetime
    created_by: str
    signed_in_at: datetime | None
    signs_in_by: str
    actions: dict[str, Action]
    # Only when a sign-in link has just been made.
    link: NotRequired[str]


def actor_of(user: UserRow) -> Actor:
    # No token's name has an @, so the audit trail tells the two apart.
    return Actor(f"@{user.name}", user.role)


@transactional
def list_users(work: UnitOfWork, actor: Actor, page: PageRequest, find: str = "") -> Page[UserView]:
    """Those whose names contain `find`."""
    actor.require(Permission.MANAGE_ACCESS)
    found = select(users).where(users.c.name.icontains(find, autoescape=True))
    return read_page(work, found, page, lambda user: present_user(actor, user))


@transactional
def create_user(work: UnitOfWork, actor: Actor, name: str, role: str) -> UserView:
    """The result has a one-time link, with which the user signs in and sets a password."""
    actor.require(Permission.MANAGE_ACCESS)
    user = add_user(work, actor, name=name.lower(), role=role)
    if user is None:
        raise Conflict(f"A user named {name} exists. Choose another name.")
    return {**present_user(actor, user), "link": _new_link(work, user)}


@transactional
def change_role(work: UnitOfWork, actor: Actor, user_id: int, role: str) -> UserView:
    user = _find_changeable(work, actor, user_id, "edit")
    work.execute(update(users).where(users.c.id == user_id).values(role=role))
    audit.record(work, actor, "access.user.update", user.name, role=role)
    return present_user(actor, find_user(work, users.c.id == user_id) or user)


@transactional
def delete_user(work: UnitOfWork, actor: Actor, user_id: int) -> None:
    user = _find_changeable(work, actor, user_id, "delete")
    work.execute(delete(sessions).where(sessions.c.user_id == user_id))
    work.execute(delete(slack_members).where(slack_members.c.user_id == user_id))
    work.execute(delete(users).where(users.c.id == user_id))
    audit.record(work, actor, "access.user.delete", user.name)


@transactional
def issue_link(work: UnitOfWork, actor: Actor, user_id: int) -> UserView:
    user = _find_changeable(work, actor, user_id, "link")
    audit.record(work, actor, "access.user.link", user.name)
    return {**present_user(actor, user), "link": _new_link(work, user)}


@transactional
def first_link(work: UnitOfWork) -> str | None:
    """A link for the first admin, while no user has a password or single sign-on."""
    can_sign_in = users.c.password_hash.is_not(None) | users.c.subject.is_not(None)
    if work.execute(select(exists().where(can_sign_in))).scalar():
        return None
    add_user(work, SYSTEM, name=FIRST_USER, role="admin")
    user = find_user(work, users.c.name == FIRST_USER)
    return _new_link(work, user) if user else None


def add_user(work: UnitOfWork, actor: Actor, **fields: str) -> UserRow | None:
    """None if the name is taken."""
    new = insert(users).values(**fields, created_at=NOW, created_by=actor.name)
    user = work.execute(new.on_conflict_do_nothing().returning(users)).first()
    if user is not None:
        audit.record(work, actor, "access.user.create", user.name, role=user.role)
    return user


def find_user(tx: Transaction, *which: ColumnElement[bool]) -> UserRow | None:
    return tx.execute(select(users).where(*which)).first()


def present_user(actor: Actor, user: UserRow) -> UserView:
    by_provider = _BY_PROVIDER if user.subject else None
    on_yourself = _NOT_ON_YOURSELF if actor_of(user).name == actor.name else None
    obstacles = {"edit": by_provider or on_yourself, "link": by_provider, "delete": on_yourself}
    return {
        "id": user.id,
        "name": user.name,
        "role": user.role,
        "created_at": user.created_at,
        "created_by": user.created_by,
        "signed_in_at": user.signed_in_at,
        "signs_in_by": "oidc" if user.subject else "password" if user.password_hash else "link",
        "actions": {
            verb: actor.action(Permission.MANAGE_ACCESS, obstacle)
            for verb, obstacle in obstacles.items()
        },
    }


def _find_changeable(work: UnitOfWork, actor: Actor, user_id: int, verb: str) -> UserRow:
    actor.require(Permission.MANAGE_ACCESS)
    if (user := find_user(work, users.c.id == user_id)) is None:
        raise NotFound(f"There is no user {user_id}.")
    if obstacle := present_user(actor, user)["actions"][verb]["reason"]:
        raise Conflict(obstacle)
    return user


def _new_link(work: UnitOfWork, user: UserRow) -> str:
    """The user's earlier link stops working."""
    token = secrets.token_urlsafe(32)
    link = {"link_digest": digest_of(token), "link_expires_at": NOW + LINK_LASTS}
    work.execute(update(users).where(users.c.id == user.id).values(link))
    return f"{work.runtime.settings.public_url}/sign-in/link/{token}"
