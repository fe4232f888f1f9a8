"""Which user each member of a Slack workspace acts as.

A link lends a user's name and role to a Slack account. So it is made by that user, who must show
that the account is theirs, or by someone who manages access. Configuration cannot make one.
"""

import re
from datetime import datetime
from typing import TypedDict

from sqlalchemy import ColumnElement, delete, select, true

from app.access import audit
from app.access.roles import Actor, Permission
from app.access.users import actor_of, find_user
from app.base.errors import Conflict, Invalid, NotFound
from app.domain.channels.slack.ids import MEMBER_PATTERN, invited_member
from app.store.db import Transaction, upsert
from app.store.runtime import UnitOfWork, transactional
from app.store.tables.access import users
from app.store.tables.chat import slack_members

_LINKS = select(
    slack_members.c.member,
    users.c.name.label("user"),
    slack_members.c.linked_at,
    slack_members.c.linked_by,
).join(users, users.c.id == slack_members.c.user_id)


class LinkView(TypedDict):
    member: str
    user: str
    linked_at: datetime
    linked_by: str


def actor_for(tx: Transaction, member: str) -> Actor | None:
    linked = select(slack_members.c.user_id).where(slack_members.c.member == member)
    user = find_user(tx, users.c.id == linked.scalar_subquery())
    return actor_of(user) if user else None


def member_of(tx: Transaction, user_name: str) -> str | None:
    links = _read(tx, users.c.name == user_name.lower())
    return links[0]["member"] if links else None


@transactional
def list_links(work: UnitOfWork, actor: Actor) -> list[LinkView]:
    """Everyone's for those who manage access, and otherwise the caller's own."""
    actor.require(Permission.VIEW)
    return _read(work, _in_care_of(actor))


@transactional
def link_member(work: UnitOfWork, actor: Actor, member: str, user_name: str) -> LinkView:
    actor.require(Permission.MANAGE_ACCESS)
    if not re.fullmatch(MEMBER_PATTERN, member):
        raise Invalid("member", "Give a Slack member ID, such as U012AB3CD.")
    return _link(work, actor, member, user_name)


@transactional
def read_invitation(work: UnitOfWork, actor: Actor, invitation: str) -> str:
    """The member that it was shown to."""
    actor.require(Permission.VIEW)
    return _invited(work, invitation)


@transactional
def accept_invitation(work: UnitOfWork, actor: Actor, invitation: str) -> LinkView:
    """Link the member to the user who is signed in."""
    actor.require(Permission.VIEW)
    member = _invited(work, invitation)
    if actor_for(work, member) not in (None, actor):
        raise Conflict(f"{member} is linked to another user. An admin can remove that link.")
    return _link(work, actor, member, actor.name.removeprefix("@"))


@transactional
def unlink_member(work: UnitOfWork, actor: Actor, member: str) -> None:
    actor.require(Permission.VIEW)
    is_member = re.fullmatch(MEMBER_PATTERN, member)
    links = _read(work, slack_members.c.member == member, _in_care_of(actor)) if is_member else []
    if not links:
        raise NotFound("That member has no link that you can remove.")
    work.execute(delete(slack_members).where(slack_members.c.member == member))
    audit.record(work, actor, "access.slack.unlink", links[0]["user"], member=member)


def _invited(work: UnitOfWork, invitation: str) -> str:
    member = invited_member(work.runtime.keyring, invitation, work.now())
    if member is None:
        raise NotFound("This link has expired. Press a button in Slack again to get a new one.")
    return member


def _link(work: UnitOfWork, actor: Actor, member: str, user_name: str) -> LinkView:
    user = find_user(work, users.c.name == user_name.lower()) if user_name.isprintable() else None
    if user is None:
        raise Invalid("user", "There is no user of that name.")
    row = {"member": member, "user_id": user.id, "linked_at": work.now(), "linked_by": actor.name}
    upsert(work, slack_members, [row])
    audit.record(work, actor, "access.slack.link", user.name, member=member)
    return _read(work, slack_members.c.member == member)[0]


def _in_care_of(actor: Actor) -> ColumnElement[bool]:
    return true() if actor.may(Permission.MANAGE_ACCESS) else "@" + users.c.name == actor.name


def _read(tx: Transaction, *which: ColumnElement[bool]) -> list[LinkView]:
    rows = tx.execute(_LINKS.where(*which).order_by(users.c.name, slack_members.c.linked_at))
    return [
        LinkView(member=row.member, user=row.user, linked_at=row.linked_at, linked_by=row.linked_by)
        for row in rows
    ]
