"""Getting a database ready, and checking that it is, before any role starts."""

import re
from pathlib import Path

from app.access.roles import SYSTEM
from app.access.tokens import create_token
from app.base.errors import Invalid, Unavailable
from app.base.fields import NAME_PATTERN
from app.base.logs import configure_logging
from app.base.settings import Settings
from app.store.runtime import Runtime, UnitOfWork
from app.store.schema_version import check_usable, remember_master_key
from app.store.stored_secrets import seal_secrets_again
from tocsin.database_rights import explaining_missing_rights


class StartingConfig:
    """Files to apply at a start. They are read at once, so that a mistake stops it early."""

    def __init__(self, path: Path, prune: bool) -> None:
        from app.config_files.document import read_entries
        from app.config_files.loading import ConfigFiles

        self._files, self._prune = ConfigFiles([path]), prune
        with self._files.locating_errors():
            read_entries(self._files.sections)

    def apply(self, runtime: Runtime) -> str:
        from app.config_files.applying import apply_config

        files = self._files
        with files.locating_errors(), explaining_missing_rights():
            plan = apply_config(runtime, SYSTEM, files.sections, self._prune, files.origin)
        return f"Applied {files.origin}: {len(plan['changes'])} changed."


def open_runtime(settings: Settings) -> Runtime:
    """A runtime for a short task. Workers find any messages it queues by polling."""
    runtime = Runtime(settings, wake=lambda task: None)
    configure_logging(settings.log_level, runtime.redactor)
    return runtime


def prepare_database(runtime: Runtime, *, new_master_key: bool = False) -> None:
    from migrations.runner import migrate

    def adopt_keys(work: UnitOfWork) -> None:
        remember_master_key(work, runtime.keyring, replace=new_master_key)
        seal_secrets_again(work, runtime.keyring)

    with explaining_missing_rights():
        migrate(runtime.database)
        runtime.run(adopt_keys)


def check_before_forking(settings: Settings) -> None:
    """Refuse a wrong schema or key. A database that is only down may come back, so that passes."""
    runtime = open_runtime(settings)
    try:
        _check_usable(runtime)
    except Unavailable:
        pass
    finally:
        runtime.database.engine.dispose()


def create_admin_token(runtime: Runtime, name: str) -> str:
    if not re.fullmatch(NAME_PATTERN, name):
        raise Invalid("NAME", "Use letters, digits, '.', '_' or '-'.")
    _check_usable(runtime)
    with explaining_missing_rights():
        return str(create_token(runtime, SYSTEM, name, "admin")["token"])


def _check_usable(runtime: Runtime) -> None:
    with explaining_missing_rights():
        runtime.run(lambda work: check_usable(work, runtime.keyring))
