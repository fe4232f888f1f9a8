import os
import resource
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import median

import click

from benchmarks.commands import time_commands
from benchmarks.latency import LATENCIES
from benchmarks.pages import time_pages
from benchmarks.sweeps import TIMED_SWEEPS
from benchmarks.workloads import ROWS

# Each has a table of its own, and repeats its measurements by itself.
TABLES = {"commands": ("Command", time_commands), "pages": ("Page", time_pages)}


@click.command()
@click.argument("rows", nargs=-1, type=click.Choice([*ROWS, *LATENCIES, *TIMED_SWEEPS, *TABLES]))
@click.option("--runs", default=3, show_default=True, help="Interleaved runs of each product.")
def main(rows, runs):
    """Print the median of each row, in Markdown tables."""
    # Alertmanager opens a connection for each message in flight.
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    click.echo(f"Cores: {os.cpu_count()}. Runs: {runs}.\n")
    if compared := [name for name in ROWS if not rows or name in rows]:
        compare(compared, runs)
    if waited := [name for name in LATENCIES if not rows or name in rows]:
        time_latencies(waited, runs)
    if timed := [name for name in TIMED_SWEEPS if not rows or name in rows]:
        time_sweeps(timed, runs)
    for name, (heading, run) in TABLES.items():
        if not rows or name in rows:
            show_milliseconds(heading, in_new_folder(run))


def show_milliseconds(heading, measured):
    click.echo(f"\n| {heading} | ms |\n|---|--:|")
    for name, milliseconds in measured.items():
        click.echo(f"| `{name}` | {milliseconds:.0f} |")


def time_latencies(names, runs):
    measured = [{name: in_new_folder(LATENCIES[name]) for name in names} for _ in range(runs)]
    click.echo("\n| Row | p50, ms | p99, ms |\n|---|--:|--:|")
    for name in names:
        usual, worst = (median(run[name][column] for run in measured) for column in (0, 1))
        click.echo(f"| {name} | {usual:.1f} | {worst:.1f} |")


def time_sweeps(names, runs):
    click.echo("\n| Row | Seconds |\n|---|--:|")
    for name in names:
        click.echo(
            f"| {name} | {median(in_new_folder(TIMED_SWEEPS[name]) for _ in range(runs)):.2f} |"
        )


def compare(names, runs):
    click.echo("| Row | Alerts/s | Compared with | Its alerts/s | Ratio |\n|---|--:|---|--:|--:|")
    for name in names:
        (_, ours), (other, theirs) = measure(name, runs).items()
        click.echo(f"| {name} | {ours:,.0f} | {other} | {theirs:,.0f} | {ours / theirs:.2f} |")


def measure(name, runs):
    rates = defaultdict(list)
    for _ in range(runs):
        for contestant, run in ROWS[name].items():
            rates[contestant].append(in_new_folder(run))
            click.echo(f"  {name}, {contestant}: {rates[contestant][-1]:,.0f}/s", err=True)
    return {contestant: median(measured) for contestant, measured in rates.items()}


def in_new_folder(run):
    # Not /tmp, which may be memory: commits must reach a disk.
    with tempfile.TemporaryDirectory(dir="/var/tmp", prefix="tocsin-benchmark-") as folder:
        return run(Path(folder))


main()
