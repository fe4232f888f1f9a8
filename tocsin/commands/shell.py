"""Shell completion and log forwarding."""

import sys

import click
from click.shell_completion import get_completion_class


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print a completion script. For bash: eval "$(tocsin completion bash)"."""
    completer = get_completion_class(shell)
    assert completer is not None
    click.echo(completer(ctx.find_root().command, {}, "tocsin", "_TOCSIN_COMPLETE").source())


@click.group()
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
