"""The operator's settings, read from TOCSIN_* environment variables."""

import re
from datetime import timedelta
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path
from typing import Annotated, Any, Literal

from platformdirs import user_state_path
from pydantic import (
    BeforeValidator,
    Field,
    FilePath,
    SecretStr,
    ValidationError,
    field_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from app.base.domain_names import ascii_host, ascii_url
from app.base.durations import parse_duration
from app.base.errors import CannotStart

Network = IPv4Network | IPv6Network


def _duration(value: Any) -> Any:
    return parse_duration(value) if isinstance(value, str) else value


def _names(value: Any) -> Any:
    return value.replace(",", " ").split() if isinstance(value, str) else value


def _networks(value: Any) -> Any:
    return tuple(ip_network(part, strict=False) for part in _names(value))


def _domains_and_networks(value: Any) -> Any:
    return tuple(map(_domain_or_network, _names(value)))


def _domain_or_network(entry: str) -> str | Network:
    try:
        return ip_network(entry.strip("[]"), strict=False)
    except ValueError:
        domain = ascii_host(entry.lower().removeprefix("*.")).strip(".")
    if not re.fullmatch(r"\*|[a-z0-9_.-]+", domain):
        raise ValueError("Write domains, addresses or ranges, with no scheme or port.")
    return domain


def _pairs(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    pairs = [part.partition("=") for part in value.split(",") if part.strip()]
    if not all(separator for _, separator, _ in pairs):
        raise ValueError("Write pairs such as region=eu,site=paris.")
    return {key.strip(): text.strip() for key, _, text in pairs}


# An LDAP distinguished name holds commas and equals signs of its own.
_DN_PART = r"(?:cn|ou|dc|o|uid|l|st|c)=(?:\\.|[^,=\\])+"
_GROUP_AND_ROLE = re.compile(
    rf"\s*(?P<group>{_DN_PART}(?:,\s*{_DN_PART})*|[^,=]+)=\s*(?P<role>\w+)\s*(?:[,;]|$)",
    re.IGNORECASE,
)


def _roles(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if _GROUP_AND_ROLE.sub("", value).strip(", \n"):
        raise ValueError("Write pairs such as sre=operator,staff=viewer.")
    return {found["group"].strip(): found["role"] for found in _GROUP_AND_ROLE.finditer(value)}


Role = Literal["viewer", "responder", "operator", "admin"]
Period = Annotated[timedelta, BeforeValidator(_duration), Field(gt=timedelta())]
Names = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_names)]
Networks = Annotated[tuple[Network, ...], NoDecode, BeforeValidator(_networks)]
Pairs = Annotated[dict[str, str], NoDecode, BeforeValidator(_pairs)]
Roles = Annotated[dict[str, Role], NoDecode, BeforeValidator(_roles)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="TOCSIN_", env_ignore_empty=True, frozen=True)

    database_url: SecretStr | None = None
    redis_url: SecretStr | None = None
    master_key: SecretStr | None = Field(default=None, min_length=16)
    previous_master_key: SecretStr | None = None
    public_url: str = Field(default="http://127.0.0.1:8080", pattern=r"^https?://\S+$")
    installation: Pairs = {}

    hook_allow: Networks = ()
    trusted_proxies: Networks = ()
    egress_allow: Networks = ()
    proxy_url: SecretStr | None = None
    no_proxy: Annotated[
        tuple[str | Network, ...], NoDecode, BeforeValidator(_domains_and_networks)
    ] = ()
    ca_bundle: FilePath | None = None
    secrets_dir: Path | None = None
    data_dir: Path | None = None

    jobs_dir: Path = Field(default_factory=lambda: user_state_path("tocsin") / "jobs")
    job_env_allow: Names = ()
    tofu_binary: str = "tofu"
    # Across all rules. Jobs over the limit wait.
    jobs_per_hour: int = Field(default=60, ge=1)

    oidc_issuer: str | None = Field(default=None, pattern=r"^https?://\S+$")
    oidc_client_id: str | None = None
    oidc_client_secret: SecretStr | None = None
    oidc_scopes: str = "openid profile email"
    oidc_groups_claim: str = "groups"
    # A role for each group.
    oidc_roles: Roles = {}
    # A role for each address, or Google Workspace domain.
    oidc_email_roles: Roles = {}

    heartbeat_url: SecretStr | None = None
    certificate_files: Names = ()
    restore_record: Path | None = None
    platform: Literal["kubernetes", "incus"] | None = None
    platform_url: str | None = Field(default=None, pattern=r"^https://\S+$")
    platform_ca_file: Path | None = None
    platform_token_file: Path | None = None
    platform_cert_file: Path | None = None
    platform_key_file: Path | None = None

    # Zero turns the evaluator off.
    evaluate_interval: Annotated[timedelta, BeforeValidator(_duration)] = timedelta(seconds=30)
    sweep_interval: Period = timedelta(seconds=5)
    keep_events: Period = timedelta(days=30)
    keep_deliveries: Period = timedelta(days=30)
    keep_alerts: Period = timedelta(days=90)
    keep_jobs: Period = timedelta(days=90)

    alive_file: Path | None = None
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    @field_validator("log_level", mode="before")
    @classmethod
    def _any_case(cls, level: str) -> str:
        return level.lower()

    @field_validator("jobs_dir")
    @classmethod
    def _from_any_folder(cls, path: Path) -> Path:
        return path.absolute()

    @field_validator("public_url")
    @classmethod
    def _without_last_slash(cls, url: str) -> str:
        return url.rstrip("/")

    @field_validator("public_url", "platform_url")
    @classmethod
    def _in_ascii(cls, url: str | None) -> str | None:
        return url and ascii_url(url)

    @field_validator("proxy_url")
    @classmethod
    def _names_a_proxy(cls, url: SecretStr | None) -> SecretStr | None:
        if url is None:
            return None
        text = ascii_url(url.get_secret_value().strip())
        # Clients disagree about a proxy's default port, so it must be given.
        found = re.fullmatch(r"https?://(?:[^\s/?#@]+@)?[^\s/?#@]+:(?P<port>[0-9]{1,5})/?", text)
        if not found or not 0 < int(found["port"]) < 65536:
            raise ValueError(
                "Write http://HOST:PORT or https://HOST:PORT."
                " A login goes before the host, as USER:PASSWORD@, percent-encoded."
            )
        return SecretStr(text)

    def required(self, name: Literal["database_url", "redis_url", "master_key"]) -> str:
        value: SecretStr | None = getattr(self, name)
        if value is None:
            raise CannotStart(f"Set TOCSIN_{name.upper()}, or run `tocsin up`, which provides it.")
        return value.get_secret_value()


def load_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        # pydantic's own text quotes the value, which may be a secret.
        problems = [
            f"TOCSIN_{str(problem['loc'][0]).upper()}: "
            + problem["msg"].removeprefix("Value error, ")
            for problem in error.errors()
        ]
        raise CannotStart("\n".join(problems)) from None
