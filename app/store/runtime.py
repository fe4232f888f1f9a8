"""What one process needs in order to serve, and the transactions that services run in."""

import threading
from collections.abc import Callable
from enum import StrEnum
from functools import partial, wraps
from typing import Concatenate, ParamSpec, TypeVar

from app.base.egress.policy import AddressPolicy
from app.base.keys import Keyring
from app.base.redaction import Redactor, redactor_for
from app.base.secrets import Secrets
from app.base.settings import Settings
from app.domain.config.snapshot import Config
from app.store.configuration import ConfigCache
from app.store.credentials import hook_keys
from app.store.db import Database, Transaction

P = ParamSpec("P")
T = TypeVar("T")


class WorkerTask(StrEnum):
    """The tasks that can be started after a commit."""

    DELIVERIES = "deliveries.drain"
    JOBS = "jobs.run"
    READINGS = "jobs.read_states"


class Runtime:
    def __init__(self, settings: Settings, wake: Callable[[WorkerTask], None]) -> None:
        """`wake` tells a worker that something is due. It must never block."""
        self.settings = settings
        self.wake = wake
        self.database = Database(settings.required("database_url"))
        key = settings.required("master_key")
        previous_key = (
            settings.previous_master_key and settings.previous_master_key.get_secret_value()
        )
        self.keyring = Keyring(key, previous_key or None)
        self.policy = AddressPolicy.from_settings(settings)
        self.configs = ConfigCache(self.keyring)
        self.secrets = Secrets(settings.secrets_dir, lambda: self.configs.secrets.by_name)
        # Set when the process has been asked to stop, so that long work ends early.
        self.is_stopping = threading.Event()
        client_secret = (
            settings.oidc_client_secret and settings.oidc_client_secret.get_secret_value()
        )
        self._own_secrets = frozenset(filter(None, [key, previous_key, client_secret]))

    def run(self, task: Callable[["UnitOfWork"], T]) -> T:
        return self.database.run(lambda transaction: task(UnitOfWork(transaction, self)))

    def current_config(self) -> Config:
        return self.run(UnitOfWork.config)

    def redactor(self, config: Config | None = None) -> Redactor:
        """A redactor that also knows the value of every secret this process can see."""
        hook_secrets = hook_keys(self.keyring, config or self.configs.cached).values
        local, stored = self.secrets.local_values(), self.configs.secrets.values
        return redactor_for(self._own_secrets, hook_secrets, local, stored)


class UnitOfWork(Transaction):
    """A transaction, with access to the runtime."""

    def __init__(self, transaction: Transaction, runtime: Runtime) -> None:
        super().__init__(transaction.connection)
        self.after_commit = transaction.after_commit
        self.runtime = runtime

    def config(self) -> Config:
        return self.runtime.configs.current(self)

    def wake(self, task: WorkerTask) -> None:
        """Start the task if this commits. It is only a hint: a sweep finds the work regardless."""
        self.after_commit.append(partial(self.runtime.wake, task))


def transactional(
    service: Callable[Concatenate[UnitOfWork, P], T],
) -> Callable[Concatenate[Runtime, P], T]:
    """Callers pass the runtime, and the service gets a transaction of its own."""

    @wraps(service)
    def run(runtime: Runtime, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return runtime.run(lambda work: service(work, *args, **kwargs))

    return run
