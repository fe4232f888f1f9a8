"""Commands for backups and the master key."""

from pathlib import Path

import click

from tocsin.options import data_dir_option

_file = click.argument("file", type=click.Path(dir_okay=False, path_type=Path))


@click.command()
@_file
@data_dir_option
@click.option("--without-secrets", is_flag=True, help="Leave out the folder's keys and secrets.")
def backup(file: Path, data_dir: Path | None, without_secrets: bool) -> None:
    """Write a consistent backup. Tocsin may be running."""
    from tocsin.backups import back_up, describe
    from tocsin.local.folder import DataFolder

    manifest = back_up(DataFolder(data_dir), file, with_secrets=not without_secrets)
    click.echo(f"Wrote {file}: {describe(manifest)}.")


@click.command()
@_file
@data_dir_option
@click.option("--replace", is_flag=True, help="Discard the data that the instance has.")
def restore(file: Path, data_dir: Path | None, replace: bool) -> None:
    """Restore a backup into an empty instance that is not running."""
    from tocsin.backups import describe, restore_from
    from tocsin.local.folder import DataFolder

    click.echo(f"Restored {describe(restore_from(DataFolder(data_dir), file, replace=replace))}.")


@click.command()
@_file
@data_dir_option
def drill(file: Path, data_dir: Path | None) -> None:
    """Test a backup by restoring it into a temporary database, and record the success."""
    from tocsin.backups import describe, run_drill
    from tocsin.local.folder import DataFolder

    click.echo(f"The backup restores: {describe(run_drill(DataFolder(data_dir), file))}.")


@click.command("rotate-master-key")
@data_dir_option
@click.option("--finish", is_flag=True, help="Forget the old key. Its tokens stop working.")
def rotate_master_key(data_dir: Path | None, finish: bool) -> None:
    """Give a data folder a new master key. The old tokens work until --finish."""
    from tocsin.local.folder import DataFolder

    folder = DataFolder(data_dir)
    if finish:
        folder.forget_previous_key()
        click.echo("Restart Tocsin, and the old tokens will stop working.")
    else:
        folder.rotate_master_key()
        click.echo("Restart Tocsin, give each sender its new hook_path, then run with --finish.")
