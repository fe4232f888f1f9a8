"""The backup, restore and drill commands, on a data folder or on the operator's database."""

import os
import tempfile
from pathlib import Path

from app.base.errors import CannotStart
from app.base.keys import Keyring
from app.base.settings import load_settings
from app.maintenance.backups import Backup, Manifest, write_backup
from app.store.schema_version import check_schema
from tocsin.local.database import database_of
from tocsin.local.folder import MASTER_KEY_FILE, DataFolder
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
    backup, settings = Backup(path), load_settings()
    files = backup.files
    if settings.master_key is not None:
        key = settings.required("master_key")
    elif content := files.get(MASTER_KEY_FILE) or folder.private_files().get(MASTER_KEY_FILE):
        key = content.decode("utf-8-sig")
    else:
        raise CannotStart("This backup holds no master key. Set TOCSIN_MASTER_KEY to it.")
    with database_of(folder, exclusively=True) as database:
        restore(database, backup, Keyring(key), replace=replace)
        folder.write_private_files(files)
    return backup.manifest


def run_drill(folder: DataFolder, path: Path) -> Manifest:
    backup = Backup(path)
    with database_of(folder) as database:
        database.run(check_schema)
        drill(database, backup)
    return backup.manifest


def describe(manifest: Manifest) -> str:
    return f"{manifest.rows:,} rows, as of {manifest.taken_at:%Y-%m-%d %H:%M} UTC"
