"""Prometheus metrics: every process's counters, and gauges read from the database."""

import os
import time
from collections.abc import Iterator
from functools import cache
from wsgiref.types import WSGIEnvironment

from flask import Flask, Response, request
from prometheus_client import (
    CONTENT_TYPE_LATEST,
    REGISTRY,
    Counter,
    Histogram,
    generate_latest,
    multiprocess,
)
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from api.blueprint import Blueprint
from api.context import runtime
from app.base.errors import Unavailable
from app.reports.alertmanager_status import BUILD_INFO
from app.reports.status import read_figures
from app.store.writable import prove_writable

blueprint = Blueprint("metrics", __name__, description="For Prometheus. It needs no token.")

# The key of a request's starting time in its environ.
STARTED_AT = "tocsin.started_at"

_REQUESTS = Counter("tocsin_http_request", "Requests answered.", ["method", "status"])
# By URL rule, because paths hold tokens.
_DURATIONS = Histogram(
    "tocsin_http_request_duration_seconds", "One request.", ["method", "url_rule", "status"]
)


def measure_requests(app: Flask) -> None:
    @app.before_request
    def note_start() -> None:
        request.environ.setdefault(STARTED_AT, time.perf_counter())

    @app.after_request
    def count(response: Response) -> Response:
        # Without a route, a made-up method would add a label value.
        if request.url_rule is not None:
            count_request(request.environ, request.url_rule.rule, response.status_code)
        return response


def count_request(environ: WSGIEnvironment, rule: str, status: int) -> None:
    requests, durations = _series_of(environ["REQUEST_METHOD"].upper(), rule, status)
    requests.inc()
    durations.observe(time.perf_counter() - environ[STARTED_AT])


@cache
def _series_of(method: str, rule: str, status: int) -> tuple[Counter, Histogram]:
    return _REQUESTS.labels(method, status), _DURATIONS.labels(method, rule, status)


@blueprint.route("/metrics")
@blueprint.doc(responses={200: {"description": "Metrics.", "content": {"text/plain": {}}}})
def metrics() -> Response:
    """Metrics in Prometheus's text format."""
    text = b"".join(map(generate_latest, [_counters(), _Figures()]))
    return Response(text, content_type=CONTENT_TYPE_LATEST)


def _counters() -> Collector:
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
        return multiprocess.MultiProcessCollector(None)
    return REGISTRY


def _can_store_an_alert() -> bool:
    try:
        runtime().run(prove_writable)
    except Unavailable:
        return False
    return True


class _Figures(Collector):
    def collect(self) -> Iterator[GaugeMetricFamily]:
        # Karma reads the version here, and logs an error on each poll if it finds none.
        build = GaugeMetricFamily(
            "alertmanager_build_info", "The version of its API.", labels=["version", "revision"]
        )
        build.add_metric([BUILD_INFO["version"], BUILD_INFO["revision"]], 1)
        yield build

        try:
            figures = runtime().run(read_figures)
        except Unavailable:
            figures = None
        is_up = float(figures is not None and _can_store_an_alert())
        yield GaugeMetricFamily("tocsin_database_up", "Whether an alert can be stored.", is_up)
        if figures is None:
            return

        firing = GaugeMetricFamily("tocsin_alerts_firing", "Open alerts.", labels=["severity"])
        for severity, count in figures["alerts_firing"].items():
            firing.add_metric([severity], count)
        yield firing

        waited = figures["now"] - (figures["oldest_pending_at"] or figures["now"])
        yield GaugeMetricFamily(
            "tocsin_outbox_pending", "Messages not yet delivered.", figures["deliveries_pending"]
        )
        yield GaugeMetricFamily(
            "tocsin_outbox_oldest_seconds",
            "How long the oldest has waited.",
            waited.total_seconds(),
        )

        finished = GaugeMetricFamily(
            "tocsin_sweep_finished_timestamp_seconds", "When it last finished.", labels=["sweep"]
        )
        for sweep in figures["sweeps"]:
            finished.add_metric([sweep["name"]], sweep["finished_at"].timestamp())
        yield finished
