from datetime import UTC, datetime

import pytest

from app.domain.sources.labelled import label_fingerprint
from app.domain.sources.values import host_of, time_of


@pytest.mark.parametrize(
    ("instance", "host"),
    [
        ("db:5432", "db"),
        ("postgres://user:pw@db.lan:5432/app", "db.lan"),
        ("shop.example.com/health", "shop.example.com"),
        ("monitoring/node-exporter", "monitoring/node-exporter"),
        ("[fe80::1%eth0]:9100", "fe80::1%eth0"),
        ("https://", ""),
        ("", ""),
    ],
)
def test_host_of(instance, host):
    assert host_of(instance) == host


def test_times_take_nanoseconds_and_any_offset():
    moment = datetime(2026, 3, 4, 8, 15, 30, 123456, UTC)

    assert time_of("2026-03-04T09:15:30.123456789+01:00") == moment
    assert time_of("2026-03-04 08:15:30.123456") == moment


@pytest.mark.parametrize(
    "value", ["0001-01-01T00:00:00Z", "yesterday", "9999-12-31T23:59-10:00", 5]
)
def test_anything_else_is_no_time(value):
    assert time_of(value) is None


def test_fingerprints_agree_with_alertmanager():
    labels = {"server": "ni3", "alertname": "DemoAlert", "severity": "critical"}

    assert label_fingerprint(labels) == "8a07086b74f3ba78"
    assert label_fingerprint({}) == "cbf29ce484222325"
