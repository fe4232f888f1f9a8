"""The figures as Markdown: beside the peers, as a chart, and then those that are Tocsin's alone."""

from statistics import median

import click

from benchmarks.workloads import BATCH

OURS = "Tocsin"
WIDEST_BAR = 50


def print_report(runs):
    figures = {
        name: {product: median(values) for product, values in by_product.items()}
        for name, by_product in runs.items()
    }
    compared = {name: values for name, values in figures.items() if len(values) > 1}
    alone = {name: values[OURS] for name, values in figures.items() if name not in compared}
    if compared:
        headings = ["Figure", *next(iter(compared.values())), "Tocsin's worst run"]
        rows = [
            [*_beside_peers(name, values), _worst(name, runs)] for name, values in compared.items()
        ]
        print_table(headings, rows)
    if rates := {name: values for name, values in compared.items() if name.endswith("/s")}:
        _print_chart(rates)
    if alone:
        batch = figures.get(BATCH, {}).get(OURS)
        rows = [
            [
                name,
                value,
                _worst(name, runs),
                value / batch if batch and name.endswith("alerts/s") else "",
            ]
            for name, value in alone.items()
        ]
        print_table(["Figure", OURS, "Worst run", "÷ batch"], rows)


def _worst(name, runs):
    is_more_better = name.endswith(("/s", "arrivals"))
    return (min if is_more_better else max)(runs[name][OURS])


def print_table(headings, rows):
    click.echo(f"\n| {' | '.join(headings)} |\n|---|{'--:|' * (len(headings) - 1)}")
    for row in rows:
        click.echo(f"| {' | '.join(map(_shown, row))} |")


def _beside_peers(name, values):
    """After each peer's figure, in brackets, is Tocsin's divided by it."""
    ours, *peers = values.values()
    return [name, ours, *(f"{_shown(one)} ({_shown(ours / one)})" if one else "0" for one in peers)]


def _print_chart(rates):
    click.echo("\n```")
    for name, values in rates.items():
        click.echo(name)
        for product, value in values.items():
            bar = "█" * round(WIDEST_BAR * value / max(values.values()))
            click.echo(f"  {product:<18}{bar or '▏'}")
    click.echo("```")


def _shown(value):
    if isinstance(value, str):
        return value
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
