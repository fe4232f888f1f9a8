"""The `tocsin` command. A command's module is imported only when it is used, to start quickly."""

from importlib import import_module
from typing import Any

import click

from app.base.errors import DomainError

# Under each heading of the help: a module of tocsin.commands, and the commands that it defines.
_CONTENTS = {
    "Respond": {
        "alerts": "alerts",
        "why": "why",
        "events": "events",
        "silences": "silences",
        "jobs": "approvals jobs",
        "runbooks": "runs",
        "pause": "pause resume",
        "channels": "deliveries",
        "reports": "reports",
    },
    "Configure": {
        "config": "config",
        "backtest": "backtest",
        "channels": "channels",
        "slack": "slack",
        "rotas": "people rotas",
        "runbooks": "runbooks",
        "secrets": "secrets",
        "resources": "sources rules inhibitions escalations windows checks heartbeats monitors"
        " schedules workspaces projects netgroups",
        "access": "users sessions tokens audit",
    },
    "Run": {
        "servers": "up serve worker beat flower migrate admin-token admin-link",
        "doctor": "status doctor",
        "backup": "backup restore drill rotate-master-key",
        "shell": "logs completion",
    },
}
_MODULE_OF = {
    name: module
    for modules in _CONTENTS.values()
    for module, names in modules.items()
    for name in names.split()
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULE_OF)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        for name in (cmd_name, f"{cmd_name}s", f"{cmd_name[:-1]}ies"):
            if name in _MODULE_OF:
                module = import_module(f"tocsin.commands.{_MODULE_OF[name]}")
                command: click.Command = getattr(module, name.replace("-", "_"))
                return command
        return None

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        if not ctx.resilient_parsing and self.get_command(ctx, args[0]) is None:
            from app.base.spelling import did_you_mean

            ctx.fail(f"No such command {args[0]!r}.{did_you_mean(args[0], _MODULE_OF)}")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, modules in _CONTENTS.items():
            commands = {
                name: self.get_command(ctx, name) for name in " ".join(modules.values()).split()
            }
            with formatter.section(heading):
                formatter.write_dl(
                    [(name, one.get_short_help_str(60)) for name, one in commands.items() if one]
                )

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except DomainError as error:
            from tocsin.remote.terminal import safe

            raise click.ClickException(safe(str(error))) from None


@click.group(
    cls=_Commands, context_settings={"show_default": True, "help_option_names": ["-h", "--help"]}
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")
@click.version_option(package_name="tocsin")
def main(as_json: bool) -> None:
    """Alerting that loses nothing and explains every decision.

    Client commands use TOCSIN_URL and TOCSIN_TOKEN, or else the instance on this machine.
    """
