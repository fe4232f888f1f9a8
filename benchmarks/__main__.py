import os
import platform
import resource
import tempfile
from collections import defaultdict
from functools import partial
from pathlib import Path

import click

from benchmarks import footprint, sweeps, workloads
from benchmarks.commands import time_commands
from benchmarks.growth import print_growth
from benchmarks.latency import latency
from benchmarks.listing import listing
from benchmarks.million import with_a_million
from benchmarks.products.alerta import running_alerta
from benchmarks.products.alertmanager import running_alertmanager
from benchmarks.products.tocsin import running_tocsin
from benchmarks.report import OURS, print_report
from benchmarks.reports import reports_on_a_million
from benchmarks.rotas import batch_with_rotas
from benchmarks.scaling import deliveries_by_workers
from benchmarks.search import search_open_alerts
from benchmarks.steady import steady
from benchmarks.urgency import critical_through_storm
from benchmarks.width.table import print_width

PRODUCTS = {
    OURS: running_tocsin,
    "Alertmanager": running_alertmanager,
    "Alerta": running_alerta,
    "Alerta, stripped": partial(running_alerta, is_stripped=True),
}
PEERS = [name for name in PRODUCTS if name != OURS]

COMPARED = {
    "single": workloads.single,
    "batch": workloads.batch,
    "storm": workloads.storm,
    "end-to-end": workloads.end_to_end,
    "latency": latency,
    "first-page": workloads.first_page,
    "listing": listing,
    "crash": workloads.crash,
}
OURS_ALONE = {
    "many-rules": partial(
        workloads.batch,
        partial(running_tocsin, rules=1000, silences=1000),
        figure="batch with 1,000 rules and 1,000 silences, alerts/s",
    ),
    "steady": steady,
    "rotas": batch_with_rotas,
    "backtest": partial(workloads.backtest, running_tocsin),
    "million": with_a_million,
    "reports": reports_on_a_million,
    "search": search_open_alerts,
    "hanging": partial(latency, running_tocsin, beside_hanging=True),
    "through-storm": critical_through_storm,
    "check-sweep": sweeps.check_sweep,
    "evaluator": sweeps.evaluator_pass,
    "commands": time_commands,
    "scaling": deliveries_by_workers,
    "start": footprint.start_and_idle,
    "long-load": footprint.under_long_load,
}
# They count something, or repeat their measurements by themselves.
RUN_ONCE = (
    "first-page",
    "crash",
    "steady",
    "million",
    "search",
    "reports",
    "commands",
    "scaling",
    "long-load",
)
WITH_OWN_TABLE = {"growth": print_growth, "width": print_width}
ROWS = [*COMPARED, *OURS_ALONE, *WITH_OWN_TABLE]


@click.command()
@click.argument("rows", nargs=-1, type=click.Choice(ROWS))
@click.option("--runs", default=3, show_default=True, help="Interleaved runs of each product.")
@click.option("--peer", "peers", multiple=True, type=click.Choice(PEERS), help="Only this peer.")
@click.option("--without-peers", is_flag=True, help="Run Tocsin alone.")
def main(rows, runs, peers, without_peers):
    """Print the median and the worst run of each row, in Markdown."""
    # Alertmanager opens a connection for each message in flight.
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    os.environ["no_proxy"] = "127.0.0.1"
    click.echo(f"Cores: {os.cpu_count()}. Python: {platform.python_version()}. Runs: {runs}.")
    products = [OURS] if without_peers else [OURS, *(peers or PEERS)]
    print_report(measure(rows or ROWS, runs, products))
    for row in rows or ROWS:
        if row in WITH_OWN_TABLE:
            in_new_folder(WITH_OWN_TABLE[row])


def measure(rows, runs, products):
    """By figure and product, the value of each run."""
    values = defaultdict(lambda: defaultdict(list))
    schedule = [*rows, *[row for row in rows if row not in RUN_ONCE] * (runs - 1)]
    for row in schedule:
        for product, run in runs_of(row, products).items():
            for figure, value in in_new_folder(run).items():
                values[figure][product].append(value)
                click.echo(f"  {figure}: {product} {value:,.2f}", err=True)
    return values


def runs_of(row, products):
    if row in COMPARED:
        return {product: partial(COMPARED[row], PRODUCTS[product]) for product in products}
    return {OURS: OURS_ALONE[row]} if row in OURS_ALONE else {}


def in_new_folder(run):
    # Not /tmp, which may be memory: commits must reach a disk.
    with tempfile.TemporaryDirectory(dir="/var/tmp", prefix="tocsin-benchmark-") as folder:
        return run(Path(folder))


main()
