"""What a first start sets up, and what every start prints."""

import sys

from app.access.roles import SYSTEM
from app.access.tokens import ensure_admin_token, new_token
from app.access.users import first_link
from app.base.settings import Settings
from app.intake.sources import sources
from app.resources.warnings import warnings_about_config
from tocsin.local.folder import DataFolder, keep_private
from tocsin.preparing import StartingConfig, open_runtime, prepare_database

FIRST_SOURCE = "quickstart"
FIRST_ALERT = '{"name": "FirstAlert", "host": "laptop", "summary": "Tocsin works"}'


def prepare_and_welcome(
    settings: Settings,
    folder: DataFolder,
    url: str,
    starting: StartingConfig | None,
    *,
    is_demo: bool,
) -> str:
    runtime = open_runtime(settings)
    prepare_database(runtime)
    folder.note_master_key_in_use()
    token = keep_private(folder.admin_token, new_token)
    is_first_start = ensure_admin_token(runtime, token)
    if is_first_start and starting is None:
        sources.create(runtime, SYSTEM, {"name": FIRST_SOURCE, "kind": "generic"})

    applied = [starting.apply(runtime), ""] if starting else []
    config = runtime.current_config()
    lines = [
        *applied,
        f"Tocsin is running at {url} (Ctrl-C stops it).",
        *([f"  Sign in, once:  {link}"] if (link := first_link(runtime)) else []),
        f"  API reference:  {url}/api/docs/",
        f"  Admin token:    {folder.admin_token}",
    ]
    if FIRST_SOURCE in config.sources:
        # The address is a secret, and a service's output is kept in a log.
        if is_first_start or sys.stdout.isatty():
            address = url + sources.get(runtime, SYSTEM, FIRST_SOURCE)["hook_path"]
        else:
            address = f'"$(tocsin sources address {FIRST_SOURCE})"'
        lines += ["", "Raise a first alert:", f"  curl {address} -d '{FIRST_ALERT}'"]
    if not is_demo and (warnings := warnings_about_config(runtime, config)):
        lines += ["", *warnings]
    runtime.database.engine.dispose()
    return "\n" + "\n".join(lines) + "\n"
