"""The commands. Each imports what it needs when it runs, so that the others start quickly."""

import sys
from pathlib import Path
from typing import Any

import click

from app.errors import DomainError

QUEUES = ("deliveries", "sweeps", "probes", "jobs")


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except DomainError as error:
            raise click.ClickException(str(error)) from None


_host = click.option("--host", default="127.0.0.1", help="The address to listen on.")
_port = click.option("--port", default=8080, type=click.IntRange(1, 65535), help="The port.")


@click.group(cls=_Commands, context_settings={"show_default": True})
@click.version_option(package_name="tocsin")
def main() -> None:
    """Alerting that loses nothing and explains every decision."""


@main.command()
@click.option(
    "--data-dir",
    type=click.Path(file_okay=False, path_type=Path),
    envvar="TOCSIN_DATA_DIR",
    show_default="~/.local/share/tocsin",
    help="Where keys and the private database are kept.",
)
@_host
@_port
def up(data_dir: Path | None, host: str, port: int) -> None:
    """Run everything on this machine, in the foreground."""
    from tocsin.local.up import run_everything

    run_everything(data_dir, host, port)


@main.command()
@_host
@_port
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
def worker(queues: tuple[str, ...], concurrency: int, pool: str) -> None:
    """Run a Celery worker."""
    from tocsin.roles import run_worker

    run_worker(queues, concurrency, pool)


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
