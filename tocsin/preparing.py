"""Getting a database ready, and checking that it is, before any role starts."""

import re

from app.access.roles import SYSTEM
from app.access.tokens import create_token
from app.errors import Invalid, Unavailable
from app.fields import NAME_PATTERN
from app.logs import configure_logging
from app.runtime import Runtime
from app.schema import check_usable, remember_master_key
from app.settings import Settings


def open_runtime(settings: Settings) -> Runtime:
    """A runtime for a short task. Workers find any messages it queues by polling."""
    runtime = Runtime(settings, wake=lambda task: None)
    configure_logging(settings.log_level, runtime.redactor)
    return runtime


def prepare_database(runtime: Runtime, *, new_master_key: bool = False) -> None:
    from migrations.runner import migrate

    migrate(runtime.database)
    runtime.run(lambda work: remember_master_key(work, runtime.keyring, replace=new_master_key))


def check_before_forking(settings: Settings) -> None:
    """Refuse a wrong schema or key. A database that is only down may come back, so that passes."""
    runtime = open_runtime(settings)
    try:
        runtime.run(lambda work: check_usable(work, runtime.keyring))
    except Unavailable:
        pass
    finally:
        runtime.database.engine.dispose()


def create_admin_token(runtime: Runtime, name: str) -> str:
    if not re.fullmatch(NAME_PATTERN, name):
        raise Invalid("NAME", "Use letters, digits, '.', '_' or '-'.")
    runtime.run(lambda work: check_usable(work, runtime.keyring))
    return str(create_token(runtime, SYSTEM, name, "admin")["token"])
