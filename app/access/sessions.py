"""Signing in to the console. A session is a row, so it can be revoked."""

import secrets
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import TypedDict

from sqlalchemy import ColumnElement, delete, exists, insert, select, update

from app.access import audit
from app.access.claims import Identity
from app.access.passwords import (
    account_of,
    clear_attempts,
    count_attempt,
    hash_password,
    is_password,
)
from app.access.roles import SYSTEM, Actor, Permission
from app.access.tokens import digest_of
from app.access.users import actor_of, add_user, find_user
from app.base.errors import Conflict, Forbidden, Invalid, NotFound, Unauthenticated
from app.store.db import NOW
from app.store.paging import Page, PageRequest, read_page
from app.store.rows import UserRow
from app.store.runtime import Runtime, UnitOfWork, transactional
from app.store.tables.access import sessions, users

SESSION_LASTS = timedelta(days=14)
# Groups are read only at sign-in, so someone removed from a group keeps the role this long.
PROVIDER_SESSION_LASTS = timedelta(hours=12)
# For this long after signing in by link, a user can set a password without the old one.
PASSWORD_RESET_WINDOW = timedelta(hours=1)

_SECOND_TAP = timedelta(minutes=1)
_BAD_LINK = "This link has been used or has expired. Ask an admin for another."


class SessionView(TypedDict):
    id: int
    method: str
    address: str
    agent: str
    created_at: datetime
    expires_at: datetime
    user: str


@dataclass(frozen=True)
class Browser:
    address: str
    agent: str


@dataclass(frozen=True)
class LinkHolder:
    name: str
    has_password: bool


@dataclass(frozen=True)
class SignedIn:
    actor: Actor
    session_id: int
    user_id: int
    name: str
    has_password: bool
    is_local: bool
    # They may choose a password without giving the current one.
    may_reset_password: bool


@transactional
def resume(work: UnitOfWork, token: str) -> SignedIn | None:
    is_fresh = (sessions.c.method == "link") & (sessions.c.created_at > NOW - PASSWORD_RESET_WINDOW)
    query = select(users, sessions.c.id.label("session_id"), is_fresh.label("is_fresh"))
    current = (sessions.c.digest == digest_of(token), sessions.c.expires_at > NOW)
    user = work.execute(
        query.join(sessions, sessions.c.user_id == users.c.id).where(*current)
    ).first()
    if user is None:
        return None
    return SignedIn(
        actor=actor_of(user),
        session_id=user.session_id,
        user_id=user.id,
        name=user.name,
        has_password=user.password_hash is not None,
        is_local=user.subject is None,
        may_reset_password=user.is_fresh or user.password_hash is None,
    )


def sign_in_by_password(runtime: Runtime, name: str, password: str, browser: Browser) -> str:
    """Returns the session's token."""
    user = _user_with_password(runtime, name.strip().lower(), password, browser)
    if user is None:
        raise Unauthenticated("That name and password do not match.")
    return runtime.run(lambda work: _start_session(work, user, "password", browser))


@transactional
def holder_of_link(work: UnitOfWork, token: str) -> LinkHolder:
    if (user := find_user(work, *_has_valid_link(token))) is None:
        raise NotFound(_BAD_LINK)
    return LinkHolder(user.name, has_password=user.password_hash is not None)


@transactional
def sign_in_by_link(work: UnitOfWork, token: str, browser: Browser, browser_secret: str) -> str:
    """On a double tap, a browser drops the first answer. The second gives it the same session."""
    session_token = work.runtime.keyring.derive("session by link", token, browser_secret)
    spent = update(users).where(*_has_valid_link(token)).values(link_digest=None)
    if user := work.execute(spent.returning(users)).first():
        return _start_session(work, user, "link", browser, session_token)
    has_just_begun = exists().where(
        sessions.c.digest == digest_of(session_token), sessions.c.created_at > NOW - _SECOND_TAP
    )
    if not work.execute(select(has_just_begun)).scalar():
        raise NotFound(_BAD_LINK)
    return session_token


def sign_in_by_provider(runtime: Runtime, identity: Identity, browser: Browser) -> str:
    """Accounts are matched by the provider's subject, never by name."""
    subject, name, role = identity.subject, identity.name, identity.role
    known = users.c.subject == subject
    if role is None:
        of_user = sessions.c.user_id.in_(select(users.c.id).where(known))
        runtime.run(lambda work: work.execute(delete(sessions).where(of_user)))
        raise Forbidden(identity.refusal)

    def sign_in(work: UnitOfWork) -> str:
        with_new_role = update(users).where(known).values(role=role)
        user: UserRow | None = work.execute(with_new_role.returning(users)).first()
        for candidate in (name, f"{name}-{digest_of(subject)[:8]}"):
            user = user or add_user(work, SYSTEM, name=candidate, role=role, subject=subject)
        if user is None:
            raise Conflict("Your account is being created. Sign in again.")
        return _start_session(work, user, "oidc", browser)

    return runtime.run(sign_in)


def change_password(
    runtime: Runtime, me: SignedIn, present: str, new: str, browser: Browser
) -> None:
    """It ends the user's other sessions, and cancels a sign-in link that was not used."""
    if not me.is_local:
        raise Conflict("You sign in through the identity provider, which keeps your password.")
    if not me.may_reset_password and not _user_with_password(runtime, me.name, present, browser):
        raise Invalid("present", "That is not your current password.")
    hashed = hash_password(new)

    def change(work: UnitOfWork) -> None:
        own_row = update(users).where(users.c.id == me.user_id)
        work.execute(own_row.values(password_hash=hashed, link_digest=None))
        of_user = sessions.c.user_id == me.user_id
        work.execute(delete(sessions).where(of_user, sessions.c.id != me.session_id))
        work.execute(update(sessions).where(of_user).values(method="password"))
        audit.record(work, me.actor, "access.user.password", me.name)

    runtime.run(change)


@transactional
def list_sessions(
    work: UnitOfWork, actor: Actor, page: PageRequest, *, only_own: bool = False
) -> Page[SessionView]:
    if not only_own:
        actor.require(Permission.MANAGE_ACCESS)
    shown = sessions.c["id", "method", "address", "agent", "created_at", "expires_at"]
    query = select(*shown, users.c.name.label("user")).join(users, users.c.id == sessions.c.user_id)
    query = query.where(_belongs_to(actor)) if only_own else query
    return read_page(
        work,
        query.where(sessions.c.expires_at > NOW),
        page,
        lambda row: {
            "id": row.id,
            "method": row.method,
            "address": row.address,
            "agent": row.agent,
            "created_at": row.created_at,
            "expires_at": row.expires_at,
            "user": row.user,
        },
    )


@transactional
def revoke_session(work: UnitOfWork, actor: Actor, session_id: int) -> None:
    """Users may end their own sessions. Ending another's needs manage-access."""
    this_one = sessions.c.id == session_id
    if not work.execute(delete(sessions).where(this_one, _belongs_to(actor))).rowcount:
        actor.require(Permission.MANAGE_ACCESS)
        if not work.execute(delete(sessions).where(this_one)).rowcount:
            raise NotFound(f"There is no session {session_id}.")
    audit.record(work, actor, "access.session.revoke", session_id)


def _user_with_password(
    runtime: Runtime, name: str, password: str, browser: Browser
) -> UserRow | None:
    def look_up(work: UnitOfWork) -> tuple[UserRow | None, str]:
        user = find_user(work, users.c.name == name) if name.isprintable() else None
        account = account_of(name, user.password_hash if user else None)
        count_attempt(work, account, browser.address)
        return user, account

    user, account = runtime.run(look_up)
    if not is_password(password, user.password_hash if user else None):
        return None
    runtime.run(lambda work: clear_attempts(work, account, browser.address))
    return user


def _start_session(
    work: UnitOfWork, user: UserRow, method: str, browser: Browser, token: str | None = None
) -> str:
    token = token or secrets.token_urlsafe(32)
    lasts = PROVIDER_SESSION_LASTS if user.subject else SESSION_LASTS
    row = {"digest": digest_of(token), "user_id": user.id, "method": method, **vars(browser)}
    work.execute(insert(sessions).values(**row, created_at=NOW, expires_at=NOW + lasts))
    work.execute(update(users).where(users.c.id == user.id).values(signed_in_at=NOW))
    details = {"method": method, "address": browser.address, "role": user.role}
    audit.record(work, actor_of(user), "access.session.create", user.name, **details)
    return token


def _has_valid_link(token: str) -> tuple[ColumnElement[bool], ...]:
    return users.c.link_digest == digest_of(token), users.c.link_expires_at > NOW


def _belongs_to(actor: Actor) -> ColumnElement[bool]:
    own = select(users.c.id).where("@" + users.c.name == actor.name)
    return sessions.c.user_id.in_(own.correlate(None))
