"""Starts the servers, prepares the database, and runs every role."""

import os
import pickle
from http.client import HTTPConnection, HTTPException
from pathlib import Path

import click

from app.base.logs import configure_logging
from app.base.settings import load_settings
from tocsin.local.demo import demo_child
from tocsin.local.folder import DataFolder
from tocsin.local.helper import in_helper_process
from tocsin.local.instance import LocalInstance
from tocsin.local.postgres import START_SECONDS, Postgres
from tocsin.local.programs import POSTGRESQL, VALKEY, installed
from tocsin.local.roles import all_roles, load_shared_code
from tocsin.local.supervisor import Supervisor
from tocsin.local.valkey import Valkey
from tocsin.server import free_address

API_START_SECONDS = 120


def run_everything(
    data_dir: Path | None,
    host: str,
    port: int,
    config_path: Path | None,
    *,
    prune: bool,
    is_demo: bool,
) -> None:
    configure_logging(load_settings().log_level)
    config = in_helper_process(_read_config, config_path, prune) if config_path else None
    folder = DataFolder(data_dir)
    with folder.claimed() as run_folder:
        _share_metrics(run_folder / "metrics")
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
            load_shared_code()
            supervisor.wait_until(
                lambda: all(server.is_ready() for server in servers),
                "The database",
                START_SECONDS,
            )
            _check_settings()
            welcome = in_helper_process(_prepare, folder, local_url, config, is_demo)
            secrets_dir = Path(os.environ["TOCSIN_SECRETS_DIR"]).absolute()
            LocalInstance(local_url, str(secrets_dir)).announce(folder.path)
            supervisor.start(*all_roles(host, port))
            supervisor.wait_until(lambda: _is_ready(address, port), "The API", API_START_SECONDS)
            if is_demo:
                supervisor.start(demo_child(folder.path))
            click.echo(welcome)
            supervisor.keep_running()


def _check_settings() -> None:
    from api.console.oidc import check_provider
    from tasks.broker import refuse_cluster_mode

    check_provider(load_settings())
    refuse_cluster_mode()


def _prepare(folder: DataFolder, url: str, config: bytes | None, is_demo: bool) -> str:
    from tocsin.local.welcome import prepare_and_welcome

    starting = pickle.loads(config) if config else None
    return prepare_and_welcome(load_settings(), folder, url, starting, is_demo=is_demo)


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


def _share_metrics(folder: Path) -> None:
    """One folder for all roles, so that /metrics includes the workers' counters."""
    folder.mkdir(mode=0o700)
    # prometheus_client reads it on import, which is why this module imports the rest so late.
    os.environ["PROMETHEUS_MULTIPROC_DIR"] = str(folder)


def _read_config(path: Path, prune: bool) -> bytes:
    """Pickled, because the supervisor must not import its class before `_share_metrics`."""
    from tocsin.preparing import StartingConfig

    return pickle.dumps(StartingConfig(path, prune))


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
