"""Reaches an instance's database from a command that runs beside it, or while it is stopped."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from app.base.errors import CannotStart
from app.base.settings import load_settings
from app.store.db import Database
from tocsin.local.folder import DataFolder
from tocsin.local.postgres import START_SECONDS, Postgres
from tocsin.local.programs import POSTGRESQL, installed
from tocsin.local.supervisor import Supervisor


@contextmanager
def database_of(folder: DataFolder, *, exclusively: bool = False) -> Iterator[Database]:
    """The operator's database if there is one, or else the folder's, started if need be."""
    settings = load_settings()
    with ExitStack() as stack:
        if settings.database_url is not None:
            url = settings.required("database_url")
        elif exclusively:
            url = _start(folder, stack)
        elif not folder.postgres.exists():
            raise CannotStart(f"{folder.path} holds no database. Give --data-dir.")
        else:
            running = Postgres(installed(POSTGRESQL), folder.postgres, folder.run_link.resolve())
            url = running.url if running.is_ready() else _start(folder, stack)
        database = Database(url)
        stack.callback(database.engine.dispose)
        yield database


def _start(folder: DataFolder, stack: ExitStack) -> str:
    programs = installed(POSTGRESQL)
    postgres = Postgres(programs, folder.postgres, stack.enter_context(folder.claimed()))
    supervisor = stack.enter_context(Supervisor(handles_signals=False))
    supervisor.start(postgres.child())
    supervisor.wait_until(postgres.is_ready, "The database", START_SECONDS)
    return postgres.url
