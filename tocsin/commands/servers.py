"""The commands that run Tocsin. Each imports what it needs when it runs."""

from contextlib import nullcontext
from pathlib import Path

import click
from click.core import ParameterSource

from tocsin.options import data_dir_option, host_option, port_option
from tocsin.shared_metrics import serve_metrics, shared_metrics

QUEUES = ("deliveries", "sweeps", "probes", "jobs")

_config_option = click.option(
    "--config",
    type=click.Path(exists=True, path_type=Path),
    help="A configuration file or folder to apply.",
)
_prune_option = click.option(
    "--prune", is_flag=True, help="With --config, delete managed items that are not in it."
)


@click.command()
@data_dir_option
@host_option
@click.option("--lan", is_flag=True, help="Listen on the local network, so that phones open links.")
@port_option
@_config_option
@_prune_option
@click.option("--demo", is_flag=True, help="A throw-away instance with a made-up shop in it.")
def up(
    data_dir: Path | None,
    host: str,
    lan: bool,
    port: int,
    config: Path | None,
    prune: bool,
    demo: bool,
) -> None:
    """Run everything on this machine, in the foreground."""
    from setproctitle import getproctitle

    from tocsin.local.demo import demo_folder
    from tocsin.local.up import run_everything

    if demo and config:
        raise click.UsageError("The demo has its own configuration. Leave out --config.")
    if lan:
        from tocsin.lan import lan_address

        if click.get_current_context().get_parameter_source("host") is not ParameterSource.DEFAULT:
            raise click.UsageError("Give either --lan or --host.")
        host = lan_address()
    # Its first use finds the command line through the environment, which must not have changed.
    getproctitle()
    with demo_folder(data_dir) if demo else nullcontext(data_dir) as folder:
        run_everything(folder, host, port, config, prune=prune, is_demo=demo)


@click.command()
@host_option
@port_option
@click.option("--processes", default=2, type=click.IntRange(1), help="Number of processes.")
def serve(host: str, port: int, processes: int) -> None:
    """Run the hooks and the API."""
    with shared_metrics():
        from api.console.oidc import check_provider
        from app.base.settings import load_settings
        from tocsin.server import serve

        check_provider(load_settings())
        _check_servers()
        serve(host, port, processes)


def _check_servers() -> None:
    from app.base.settings import load_settings
    from tasks.broker import refuse_cluster_mode
    from tocsin.preparing import check_before_forking

    check_before_forking(load_settings())
    refuse_cluster_mode()


@click.command()
@click.option(
    "--queue",
    "queues",
    type=click.Choice(QUEUES),
    multiple=True,
    default=QUEUES,
    help="A queue to serve. Repeat it for several.",
)
@click.option("--concurrency", default=2, type=click.IntRange(1), help="Tasks to run at once.")
@click.option("--pool", default="prefork", type=click.Choice(["prefork", "threads", "solo"]))
@host_option
@click.option("--metrics-port", type=click.IntRange(1, 65535), help="The port for /metrics.")
def worker(
    queues: tuple[str, ...], concurrency: int, pool: str, host: str, metrics_port: int | None
) -> None:
    """Run a Celery worker."""
    with shared_metrics():
        from tocsin.roles import run_worker

        if metrics_port is not None:
            serve_metrics(host, metrics_port)
        _check_servers()
        run_worker(queues, concurrency, pool)


@click.command()
@host_option
@click.option("--port", default=5555, type=click.IntRange(1, 65535), help="The port.")
def flower(host: str, port: int) -> None:
    """Run Flower, read-only, behind the login in FLOWER_BASIC_AUTH."""
    from tocsin.roles import run_flower

    run_flower(host, port)


@click.command()
def beat() -> None:
    """Run Celery beat, which schedules periodic tasks. Run two for failover."""
    from tocsin.roles import run_beat

    run_beat()


@click.command()
@click.option(
    "--new-master-key",
    is_flag=True,
    help="Accept a master key other than the database's. Every hook's token changes.",
)
@_config_option
@_prune_option
def migrate(new_master_key: bool, config: Path | None, prune: bool) -> None:
    """Bring the database up to this release's schema."""
    from app.base.settings import load_settings
    from tocsin.preparing import StartingConfig, open_runtime, prepare_database

    starting = StartingConfig(config, prune) if config else None
    runtime = open_runtime(load_settings())
    prepare_database(runtime, new_master_key=new_master_key)
    click.echo("The database is up to date.")
    if starting:
        click.echo(starting.apply(runtime))


@click.command("admin-token")
@click.argument("name", default="admin")
def admin_token(name: str) -> None:
    """Create an admin token straight in the database, and print it."""
    from app.base.settings import load_settings
    from tocsin.preparing import create_admin_token, open_runtime

    click.echo(create_admin_token(open_runtime(load_settings()), name))


@click.command("admin-link")
def admin_link() -> None:
    """Print a link that signs the first admin in to the console."""
    from app.access.users import first_link
    from app.base.settings import load_settings
    from tocsin.database_rights import explaining_missing_rights
    from tocsin.preparing import open_runtime

    with explaining_missing_rights():
        link = first_link(open_runtime(load_settings()))
    if link is None:
        raise click.ClickException("Someone can already sign in. Use `tocsin users link` instead.")
    click.echo(link)
