"""The backup, restore and drill commands, on a data folder or on the operator's database."""

import os
import tempfile
from collections.abc import Mapping
from pathlib import Path

from app.base.errors import CannotStart
from app.base.keys import Keyring
from app.base.settings import load_settings
from app.maintenance.backups import Backup, Manifest, write_backup
from app.store.schema_version import check_schema
from tocsin.local.database import database_of
from tocsin.local.folder import MASTER_KEY_FILE, PREVIOUS_KEY_FILE, DataFolder
from tocsin.restoring import drill, restore


def back_up(folder: DataFolder, path: Path, *, with_secrets: bool) -> Manifest:
    if not path.parent.is_dir():
        raise CannotStart(f"The folder {path.parent} does not exist.")
    files = folder.private_files() if with_secrets else {}
    if load_settings().master_key is not None:
        # The folder's key is then not the one in use, and would mislead a restore.
        files = {name: text for name, text in files.items() if not name.startswith(MASTER_KEY_FILE)}
    # Write a temporary file (mode 0600) first, so that a failure cannot damage the last backup.
    with database_of(folder) as database, tempfile.NamedTemporaryFile(dir=path.parent) as draft:
        database.run(check_schema)
        manifest = database.run(lambda tx: write_backup(tx, draft, files))
        draft.flush()
        os.fsync(draft.fileno())
        finished = Path(f"{draft.name}.done")
        finished.hardlink_to(draft.name)
    finished.replace(path)
    return manifest


def restore_from(folder: DataFolder, path: Path, *, replace: bool) -> Manifest:
    backup = Backup(path)
    files = backup.files
    keyring = _keyring_from(files if MASTER_KEY_FILE in files else folder.private_files())
    with database_of(folder, exclusively=True) as database:
        restore(database, backup, keyring, replace=replace)
        folder.write_private_files(files)
        if folder.previous_master_key():
            # The backup may be from before the restart that puts the new key to use.
            folder.note_master_key_unused()
    return backup.manifest


def _keyring_from(files: Mapping[str, bytes]) -> Keyring:
    """The settings win over the files. During a rotation, either key may be the backup's."""
    settings = load_settings()
    if settings.master_key is not None:
        old = settings.previous_master_key
        return Keyring(settings.required("master_key"), old.get_secret_value() if old else None)
    if not files.get(MASTER_KEY_FILE):
        raise CannotStart("This backup holds no master key. Set TOCSIN_MASTER_KEY to it.")
    previous = files.get(PREVIOUS_KEY_FILE, b"").decode("utf-8-sig")
    return Keyring(files[MASTER_KEY_FILE].decode("utf-8-sig"), previous)


def run_drill(folder: DataFolder, path: Path) -> Manifest:
    backup = Backup(path)
    with database_of(folder) as database:
        database.run(check_schema)
        drill(database, backup)
    return backup.manifest


def describe(manifest: Manifest) -> str:
    return f"{manifest.rows:,} rows, as of {manifest.taken_at:%Y-%m-%d %H:%M} UTC"
