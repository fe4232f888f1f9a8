"""Options that several commands share."""

from pathlib import Path

import click

host_option = click.option("--host", default="127.0.0.1", help="The address to listen on.")
port_option = click.option("--port", default=8080, type=click.IntRange(1, 65535), help="The port.")
data_dir_option = click.option(
    "--data-dir",
    type=click.Path(file_okay=False, path_type=Path),
    envvar="TOCSIN_DATA_DIR",
    show_default="~/.local/share/tocsin",
    help="Where keys and the private database are kept.",
)
