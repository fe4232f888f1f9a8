"""Starts the servers, prepares the database, and runs every role."""

import os
import sys
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import TYPE_CHECKING

import click

from app.base.logs import configure_logging
from app.base.settings import load_settings
from tocsin.local.child import Child
from tocsin.local.demo import demo_child
from tocsin.local.folder import DataFolder
from tocsin.local.helper import in_helper_process
from tocsin.local.instance import LocalInstance
from tocsin.local.postgres import START_SECONDS, Postgres
from tocsin.local.programs import POSTGRESQL, VALKEY, installed
from tocsin.local.supervisor import Supervisor
from tocsin.local.valkey import Valkey
from tocsin.server import free_address

if TYPE_CHECKING:
    from tocsin.preparing import StartingConfig

API_START_SECONDS = 120


def run_everything(
    data_dir: Path | None, host: str, port: int, config: "StartingConfig | None", *, is_demo: bool
) -> None:
    configure_logging(load_settings().log_level)
    folder = DataFolder(data_dir)
    with folder.claimed() as run_folder:
        address = _reachable(free_address(host, port))
        local_url = f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"
        _set_default("TOCSIN_PUBLIC_URL", local_url)
        _set_default("TOCSIN_SECRETS_DIR", str(folder.secrets))
        _set_default("TOCSIN_JOBS_DIR", str(folder.path / "jobs"))
        os.environ["TOCSIN_DATA_DIR"] = str(folder.path)
        if not os.environ.get("TOCSIN_MASTER_KEY"):
            os.environ["TOCSIN_MASTER_KEY"] = folder.master_key()
            _set_default("TOCSIN_PREVIOUS_MASTER_KEY", folder.previous_master_key())
        servers = _private_servers(folder, run_folder)
        children = [server.child() for server in servers]

        with Supervisor() as supervisor:
            supervisor.start(*children)
            supervisor.wait_until(
                lambda: all(server.is_ready() for server in servers),
                "The database",
                START_SECONDS,
            )
            welcome = in_helper_process(_prepare, folder, local_url, config, is_demo)
            secrets_dir = Path(os.environ["TOCSIN_SECRETS_DIR"]).absolute()
            LocalInstance(local_url, str(secrets_dir)).announce(folder.path)
            supervisor.start(*_roles(host, port, run_folder))
            supervisor.wait_until(lambda: _is_ready(address, port), "The API", API_START_SECONDS)
            if is_demo:
                supervisor.start(demo_child(folder.path))
            click.echo(welcome)
            supervisor.keep_running()


def _prepare(folder: DataFolder, url: str, config: "StartingConfig | None", is_demo: bool) -> str:
    # Imported here, so that the supervisor itself does not load most of Tocsin.
    from tasks.broker import refuse_cluster_mode
    from tocsin.local.welcome import prepare_and_welcome

    refuse_cluster_mode()
    return prepare_and_welcome(load_settings(), folder, url, config, is_demo=is_demo)


def _private_servers(folder: DataFolder, run_folder: Path) -> list[Postgres | Valkey]:
    """Start PostgreSQL and Valkey, unless the settings name external ones."""
    servers: list[Postgres | Valkey] = []
    if not os.environ.get("TOCSIN_DATABASE_URL"):
        servers.append(Postgres(installed(POSTGRESQL), folder.postgres, run_folder))
        os.environ["TOCSIN_DATABASE_URL"] = servers[-1].url
    if not os.environ.get("TOCSIN_REDIS_URL"):
        servers.append(Valkey(installed(VALKEY) / "valkey-server", run_folder))
        os.environ["TOCSIN_REDIS_URL"] = servers[-1].url
    return servers


def _roles(host: str, port: int, run_folder: Path) -> list[Child]:
    # One folder for all, so that /metrics includes the workers' counters.
    metrics = run_folder / "metrics"
    metrics.mkdir(mode=0o700)
    environment = {**os.environ, "PROMETHEUS_MULTIPROC_DIR": str(metrics)}
    roles = {
        "api": f"serve --host {host} --port {port}",
        # One process sends many messages at once, and its task never waits for one.
        "deliveries": "worker --queue deliveries --pool solo",
        # These mostly wait for the database or a command, so threads are enough, and save memory.
        # Only three sweeps probe, each one run at a time, so the rest always find a thread.
        "sweeps": "worker --queue sweeps --queue probes --pool threads --concurrency 8",
        "jobs": "worker --queue jobs --pool threads --concurrency 8",
        "beat": "beat",
    }
    # -P: a package named `app` in the current folder must not stand in for Tocsin's.
    tocsin = [sys.executable, "-P", "-m", "tocsin"]
    return [Child(name, [*tocsin, *words.split()], environment) for name, words in roles.items()]


def _set_default(variable: str, value: str) -> None:
    os.environ[variable] = os.environ.get(variable) or value


def _reachable(address: str) -> str:
    return {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)


def _is_ready(address: str, port: int) -> bool:
    connection = HTTPConnection(address, port, timeout=2)
    try:
        connection.request("GET", "/readyz")
        return connection.getresponse().status == 200
    except (OSError, HTTPException):
        return False
    finally:
        connection.close()
