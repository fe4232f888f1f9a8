import os
import resource
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import median

import click

from benchmarks.workloads import ROWS


@click.command()
@click.argument("rows", nargs=-1, type=click.Choice(ROWS))
@click.option("--runs", default=3, show_default=True, help="Interleaved runs of each product.")
def main(rows, runs):
    """Print the median alerts a second for each row, as a Markdown table."""
    # Alertmanager opens a connection for each message in flight.
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    click.echo(f"Cores: {os.cpu_count()}. Runs: {runs}.\n")
    click.echo("| Row | Alerts/s | Compared with | Its alerts/s | Ratio |\n|---|--:|---|--:|--:|")
    for name in rows or ROWS:
        (_, ours), (other, theirs) = measure(name, runs).items()
        click.echo(f"| {name} | {ours:,.0f} | {other} | {theirs:,.0f} | {ours / theirs:.2f} |")


def measure(name, runs):
    workload, contestants = ROWS[name]
    rates = defaultdict(list)
    for _ in range(runs):
        for contestant, start in contestants.items():
            # Not /tmp, which may be memory: commits must reach a disk.
            with tempfile.TemporaryDirectory(dir="/var/tmp", prefix="tocsin-benchmark-") as folder:
                rates[contestant].append(workload(start, Path(folder)))
            click.echo(f"  {name}, {contestant}: {rates[contestant][-1]:,.0f}/s", err=True)
    return {contestant: median(measured) for contestant, measured in rates.items()}


main()
