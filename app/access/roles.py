"""Roles, their permissions, and the caller who holds them."""

from dataclasses import dataclass
from enum import StrEnum
from typing import TypedDict

from app.base.errors import Forbidden


class Permission(StrEnum):
    VIEW = "view"
    RESPOND = "respond"
    APPROVE = "approve"
    CONFIGURE = "configure"
    EXECUTE = "execute"
    MANAGE_ACCESS = "manage-access"


_VIEWER = (Permission.VIEW,)
_RESPONDER = (*_VIEWER, Permission.RESPOND, Permission.APPROVE)
_OPERATOR = (*_RESPONDER, Permission.CONFIGURE)
_ADMIN = (*_OPERATOR, Permission.EXECUTE, Permission.MANAGE_ACCESS)

ROLES: dict[str, tuple[Permission, ...]] = {
    "viewer": _VIEWER,
    "responder": _RESPONDER,
    "operator": _OPERATOR,
    "admin": _ADMIN,
}


class Action(TypedDict):
    """Whether the caller can do something now, and the reason if not."""

    allowed: bool
    reason: str | None


@dataclass(frozen=True)
class Actor:
    name: str
    role: str

    @property
    def permissions(self) -> tuple[Permission, ...]:
        return ROLES[self.role]

    def may(self, permission: Permission) -> bool:
        return permission in self.permissions

    def require(self, permission: Permission) -> None:
        if not self.may(permission):
            raise Forbidden(self._why_not(permission))

    def action(self, permission: Permission, obstacle: str | None = None) -> Action:
        reason = obstacle if self.may(permission) else self._why_not(permission)
        return {"allowed": reason is None, "reason": reason}

    def _why_not(self, permission: Permission) -> str:
        lowest_role = next(role for role, granted in ROLES.items() if permission in granted)
        return (
            f"This needs the {permission} permission, which the {self.role} role lacks."
            f" It takes the {lowest_role} role."
        )


# Whoever runs `tocsin` with the database's credentials. No token can have this name.
SYSTEM = Actor("(system)", "admin")
