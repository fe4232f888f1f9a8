import os
import resource
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import median

import click

from benchmarks.products import PRODUCTS
from benchmarks.workloads import WORKLOADS


@click.command()
@click.argument("workloads", nargs=-1, type=click.Choice(WORKLOADS))
@click.option("--runs", default=3, show_default=True, help="Interleaved runs of each product.")
def main(workloads, runs):
    """Print the median alerts a second of each workload, as a Markdown table."""
    # Alertmanager opens a connection for each message in flight.
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    click.echo(f"Cores: {os.cpu_count()}. Runs: {runs}.\n")
    click.echo("| Workload | Tocsin | Alertmanager | Ratio |\n|---|--:|--:|--:|")
    for name in workloads or WORKLOADS:
        rates = measure(name, runs)
        ours, theirs = (median(rates[product]) for product in PRODUCTS)
        click.echo(f"| {name} | {ours:,.0f} | {theirs:,.0f} | {ours / theirs:.2f} |")


def measure(name, runs):
    rates = defaultdict(list)
    for _ in range(runs):
        for product, start in PRODUCTS.items():
            # Not /tmp, which may be memory: commits must reach a disk.
            with tempfile.TemporaryDirectory(dir="/var/tmp", prefix="tocsin-benchmark-") as folder:
                rates[product].append(WORKLOADS[name](start, Path(folder)))
            click.echo(f"  {name}, {product}: {rates[product][-1]:,.0f}/s", err=True)
    return rates


main()
