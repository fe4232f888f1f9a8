"""Configuring workspaces and Ansible projects."""

from app.access.roles import Actor, Permission
from app.config import kinds
from app.config.kinds import ConfigKind
from app.config.service import Resource, must_exist
from app.config.snapshot import Config
from app.egress.git import remote_of
from app.egress.policy import Refused
from app.egress.resolver import checked_addresses
from app.errors import Invalid
from app.jobs.action import JobAction
from app.jobs.places import Place
from app.runtime import Runtime, Work


class Places(Resource[Place]):
    # Whoever chooses the files chooses what runs.
    permission = Permission.EXECUTE

    def __init__(self, kind: ConfigKind) -> None:
        self.kind = kind

    def check_alone(self, runtime: Runtime, actor: Actor, item: Place) -> None:
        url = item.git and (item.git.url or runtime.secrets.get(str(item.git.url_ref)))
        try:
            if url and (destination := remote_of(url).destination):
                checked_addresses(destination, runtime.policy)
        except Refused as refusal:
            raise Invalid("git.url", str(refusal)) from None

    def removing(self, work: Work, config: Config, item: Place) -> None:
        actions = [(rule.name, rule.action) for rule in config.rules.in_order]
        actions += [(schedule.name, schedule.action) for schedule in config.schedules.values()]
        users = [
            name
            for name, action in actions
            if isinstance(action, JobAction) and action.place == (self.kind.name, item.name)
        ]
        self.refuse_if_named_by(users, item)


def check_place_exists(config: Config, action: JobAction) -> None:
    if action.place is not None:
        kind, name = action.place
        must_exist(f"action.{kind}", [name], config.items_of(kind))


workspaces = Places(kinds.WORKSPACE)
projects = Places(kinds.PROJECT)
