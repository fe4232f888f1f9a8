"""Which role an identity provider's claims give someone."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from app.access.roles import ROLES
from app.base.settings import Role, Settings

Claims = Mapping[str, Any]

_NO_ROLE = (
    "Neither your groups nor your address has a role here."
    " An admin sets TOCSIN_OIDC_ROLES or TOCSIN_OIDC_EMAIL_ROLES."
)
_TOO_MANY_GROUPS = (
    "You are in too many groups for the identity provider to list them."
    " In Entra ID, an admin limits the groups claim to the groups assigned to the application,"
    " or uses app roles with TOCSIN_OIDC_GROUPS_CLAIM=roles."
)


@dataclass(frozen=True)
class Identity:
    subject: str
    name: str
    role: str | None
    # Shown when there is no role.
    refusal: str


def role_of(claims: Claims, settings: Settings) -> str | None:
    """The highest role that any of their groups, their address or their domain has."""
    granted = _roles_of_groups(claims, settings) | _roles_of_address(claims, settings)
    return next((role for role in reversed(ROLES) if role in granted), None)


def why_no_role(claims: Claims, settings: Settings) -> str:
    return _TOO_MANY_GROUPS if _has_group_overage(claims, settings) else _NO_ROLE


def missing_claims(claims: Claims, settings: Settings) -> list[str]:
    """Claims that the settings need and the ID token lacks. The user info may have them."""
    missing = []
    if settings.oidc_email_roles and not {"email", "email_verified"} <= claims.keys():
        # Fetch both, so that the verified flag belongs to this address.
        missing += ["email", "email_verified"]
    has_groups = claim_at(claims, settings.oidc_groups_claim) is not None
    if settings.oidc_roles and not has_groups and not _has_group_overage(claims, settings):
        missing.append(settings.oidc_groups_claim)
    return missing


def claim_at(claims: Claims, path: str) -> Any:
    """A claim such as realm_access.roles. A claim's own name may hold dots too."""
    if path in claims:
        return claims[path]
    for name, inner in claims.items():
        if isinstance(inner, Mapping) and path.startswith(f"{name}."):
            return claim_at(inner, path.removeprefix(f"{name}."))
    return None


def _roles_of_groups(claims: Claims, settings: Settings) -> set[Role]:
    listed = claim_at(claims, settings.oidc_groups_claim) or []
    groups = {_comparable(str(one)) for one in (listed if isinstance(listed, list) else [listed])}
    return {role for group, role in settings.oidc_roles.items() if _comparable(group) in groups}


def _comparable(group: str) -> str:
    """In an LDAP distinguished name, case and the spaces after commas mean nothing."""
    return re.sub(r"(?<!\\),\s+", ",", group).lower() if "=" in group else group


def _roles_of_address(claims: Claims, settings: Settings) -> set[Role]:
    # The domain comes from Google's `hd`, never from the address: anyone who once had mail
    # at a company can keep a private Google account under that address.
    names = {str(claims.get("hd")).lower()} if claims.get("hd") else set()
    address = str(claims.get("email")).lower()
    if "@" in address and claims.get("email_verified") in (True, "true"):
        names.add(address)
    return {role for name, role in settings.oidc_email_roles.items() if name.lower() in names}


def _has_group_overage(claims: Claims, settings: Settings) -> bool:
    """Past 200 groups, Entra ID sends a marker in place of the list."""
    name = settings.oidc_groups_claim
    is_marked = name in (claims.get("_claim_names") or ()) or (
        name == "groups" and bool(claims.get("hasgroups"))
    )
    return is_marked and claim_at(claims, name) is None
