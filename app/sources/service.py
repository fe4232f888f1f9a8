"""Configuring sources and netgroups."""

from app.access import audit
from app.access.roles import Actor, Permission
from app.config import kinds, store
from app.config.service import Resource
from app.config.snapshot import Config
from app.errors import Invalid
from app.paging import View
from app.runtime import Runtime, Work
from app.sources.credentials import SHORTEST_OWN_TOKEN, hook_keys
from app.sources.model import Source
from app.sources.netgroups import AWAY, Netgroup


class Sources(Resource[Source]):
    kind = kinds.SOURCE

    def rotate(self, runtime: Runtime, actor: Actor, name: str) -> View:
        """Replace one source's token and signing secret."""
        actor.require(Permission.CONFIGURE)

        def rotate(work: Work) -> None:
            before = self.begin_change(work)
            self.find(before, name)
            _retire_credentials(work, before, name)
            audit.record(work, actor, "alert.source.rotate", name)

        runtime.run(rotate)
        return self.get(runtime, actor, name)

    def check(self, work: Work, config: Config, item: Source) -> None:
        if item.token_ref is None:
            return
        secrets = work.runtime.secrets
        token = secrets.get(item.token_ref)
        if token is None or len(token) < SHORTEST_OWN_TOKEN:
            raise Invalid(
                "token_ref",
                f"Set {item.token_ref} on the API to at least {SHORTEST_OWN_TOKEN} characters.",
            )
        holder = hook_keys(work.runtime.keyring, config).find(token, secrets)
        if holder is not None and holder.source.name != item.name:
            raise Invalid("token_ref", f"Source {holder.source.name} has this token. Use another.")

    def removing(self, work: Work, config: Config, item: Source) -> None:
        users = (rule.name for rule in config.rules.in_order if item.name in rule.sources)
        self.refuse_if_named_by(users, item)
        # A later source of the same name must not bring a retired token back.
        _retire_credentials(work, config, item.name)

    def details(self, work: Work, actor: Actor, config: Config, item: Source) -> View:
        if not actor.may(Permission.CONFIGURE):
            return {}
        credentials = hook_keys(work.runtime.keyring, config).by_name[item.name]
        return {
            "hook_path": "/hook" if item.token_ref else f"/hook/{credentials.token}",
            "signing_secret": credentials.signing_secret,
        }

    def actions(self, actor: Actor, item: Source) -> View:
        return {**super().actions(actor, item), "rotate": actor.action(Permission.CONFIGURE)}


class Netgroups(Resource[Netgroup]):
    kind = kinds.NETGROUP

    def check(self, work: Work, config: Config, item: Netgroup) -> None:
        if item.name == AWAY:
            raise Invalid("name", f"{AWAY} stands for addresses in no group. Choose another name.")


def _retire_credentials(work: Work, config: Config, name: str) -> None:
    rotation = {"name": name, "count": config.rotation_count(name) + 1}
    store.save(work, kinds.ROTATION, name, rotation, config.revision + 1)


sources = Sources()
netgroups = Netgroups()
