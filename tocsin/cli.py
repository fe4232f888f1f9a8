"""The commands. Each imports what it needs when it runs, so that the others start quickly."""

import sys
from pathlib import Path
from typing import Any

import click

from app.errors import DomainError
from tocsin import commands_backup
from tocsin.options import data_dir_option, host_option, port_option
from tocsin.shared_metrics import serve_metrics, shared_metrics

QUEUES = ("deliveries", "sweeps", "probes", "jobs")


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except DomainError as error:
            raise click.ClickException(str(error)) from None


@click.group(
    cls=_Commands, commands=commands_backup.COMMANDS, context_settings={"show_default": True}
)
@click.version_option(package_name="tocsin")
def main() -> None:
    """Alerting that loses nothing and explains every decision."""


@main.command()
@data_dir_option
@host_option
@port_option
def up(data_dir: Path | None, host: str, port: int) -> None:
    """Run everything on this machine, in the foreground."""
    from tocsin.local.up import run_everything

    run_everything(data_dir, host, port)


@main.command()
@host_option
@port_option
@click.option("--processes", default=2, type=click.IntRange(1), help="How many serve requests.")
def serve(host: str, port: int, processes: int) -> None:
    """Run the hooks and the API."""
    from tocsin.server import serve

    serve(host, port, processes)


@main.command()
@click.option(
    "--queue",
    "queues",
    type=click.Choice(QUEUES),
    multiple=True,
    default=QUEUES,
    help="A queue to serve. Repeat it for several.",
)
@click.option("--concurrency", default=2, type=click.IntRange(1), help="How many run tasks.")
@click.option("--pool", default="prefork", type=click.Choice(["prefork", "threads"]))
@host_option
@click.option("--metrics-port", type=click.IntRange(1, 65535), help="Serve /metrics there.")
def worker(
    queues: tuple[str, ...], concurrency: int, pool: str, host: str, metrics_port: int | None
) -> None:
    """Run a Celery worker."""
    with shared_metrics():
        from tocsin.roles import run_worker

        if metrics_port is not None:
            serve_metrics(host, metrics_port)
        run_worker(queues, concurrency, pool)


@main.command()
@host_option
@click.option("--port", default=5555, type=click.IntRange(1, 65535), help="The port.")
def flower(host: str, port: int) -> None:
    """Run Flower, read-only, behind the login in FLOWER_BASIC_AUTH."""
    from tocsin.roles import run_flower

    run_flower(host, port)


@main.command()
def beat() -> None:
    """Run Celery beat, which ticks the sweeps. A second one is harmless."""
    from tocsin.roles import run_beat

    run_beat()


@main.command()
@click.option(
    "--new-master-key",
    is_flag=True,
    help="Accept a master key other than the database's. Every hook's token changes.",
)
def migrate(new_master_key: bool) -> None:
    """Bring the database up to this release's schema."""
    from app.settings import load_settings
    from tocsin.preparing import open_runtime, prepare_database

    prepare_database(open_runtime(load_settings()), new_master_key=new_master_key)
    click.echo("The database is up to date.")


@main.command("admin-token")
@click.argument("name", default="admin")
def admin_token(name: str) -> None:
    """Create an admin token straight in the database, and print it."""
    from app.settings import load_settings
    from tocsin.preparing import create_admin_token, open_runtime

    click.echo(create_admin_token(open_runtime(load_settings()), name))


@main.group()
def logs() -> None:
    """Raise alerts from a program's log."""


@logs.command()
@click.option(
    "--url", required=True, envvar="TOCSIN_HOOK_URL", show_envvar=True, help="A log source's hook."
)
@click.option("--service", help="Added to each alert.")
def forward(url: str, service: str | None) -> None:
    """Copy standard input to standard output, and send its ALERT: lines to Tocsin."""
    from tocsin.forwarding import forward

    forward(sys.stdin.buffer, sys.stdout.buffer, url, service)
