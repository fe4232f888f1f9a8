"""Configuring sources and netgroups."""

from typing import TypedDict

from app.access.roles import Actor, Permission
from app.base.errors import Invalid
from app.domain.config import kinds
from app.domain.config.snapshot import Config
from app.domain.sources.kinds.generic import GenericSource
from app.domain.sources.kinds.log import LogSource
from app.domain.sources.kinds.ready_made import ReadyMadeSource
from app.domain.sources.model import Source
from app.domain.sources.netgroups import AWAY, Netgroup
from app.intake.confirmations import ConfirmationView, open_confirmations
from app.pipeline.log_losses import losses_of
from app.resources.service import Resource
from app.resources.token_rotation import ResourceWithToken
from app.store.credentials import SHORTEST_OWN_TOKEN, hook_keys
from app.store.runtime import Runtime, UnitOfWork


class SourceDetails(TypedDict, total=False):
    # For a log source.
    dropped_alerts: int
    dropped_fields: list[str]
    # For those with the configure permission.
    hook_path: str
    signing_secret: str
    confirmations: list[ConfirmationView]


class Sources(ResourceWithToken[Source]):
    kind = kinds.SOURCE

    def validate(self, item: Source) -> None:
        if isinstance(item, GenericSource | ReadyMadeSource) and item.mapping is not None:
            item.mapping.validate()

    def validate_conflicts(self, runtime: Runtime, config: Config, item: Source) -> None:
        if item.token_ref is None:
            return
        secrets = runtime.secrets
        token = secrets.get(item.token_ref)
        if token is None or len(token) < SHORTEST_OWN_TOKEN:
            raise Invalid(
                "token_ref",
                f"Set {item.token_ref} on the API to at least {SHORTEST_OWN_TOKEN} characters.",
            )
        others = config.changed({(self.kind.name, item.name): None})
        if other := hook_keys(runtime.keyring, others).holder_of(token, secrets):
            raise Invalid("token_ref", f"Source {other.source.name} has this token. Use another.")

    def details(
        self, work: UnitOfWork, actor: Actor, config: Config, item: Source
    ) -> SourceDetails:
        shown: SourceDetails = {}
        if isinstance(item, LogSource):
            losses = losses_of(work, item.name)
            shown["dropped_alerts"] = losses["dropped_alerts"]
            shown["dropped_fields"] = losses["dropped_fields"]
        if actor.may(Permission.CONFIGURE):
            credentials = hook_keys(work.runtime.keyring, config).by_name[item.name]
            shown["hook_path"] = "/hook" if item.token_ref else f"/hook/{credentials.tokens[0]}"
            shown["signing_secret"] = credentials.signing_secrets[0]
            if confirmations := open_confirmations(work, item):
                shown["confirmations"] = confirmations
        return shown


class Netgroups(Resource[Netgroup]):
    kind = kinds.NETGROUP

    def validate(self, item: Netgroup) -> None:
        if item.name == AWAY:
            raise Invalid(
                "name", f"{AWAY} is reserved for addresses in no group. Choose another name."
            )


sources = Sources()
netgroups = Netgroups()
