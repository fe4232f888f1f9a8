from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.base.durations import format_duration, parse_duration
from app.base.errors import CannotStart
from app.base.settings import load_settings


@given(st.integers(0, 10**11))
def test_durations_round_trip(milliseconds):
    duration = timedelta(milliseconds=milliseconds)

    assert parse_duration(format_duration(duration)) == duration


@pytest.mark.parametrize("text", ["", "5", "-1h", "1 fortnight", "h", "9999999w"])
def test_a_bad_duration_is_refused(text):
    with pytest.raises(ValueError, match="Write a duration"):
        parse_duration(text)


def test_lists_and_pairs_are_read_as_people_write_them(monkeypatch):
    monkeypatch.setenv("TOCSIN_HOOK_ALLOW", "192.0.2.7/24, ::1")
    monkeypatch.setenv("TOCSIN_INSTALLATION", "region=eu, site=Orléans")
    monkeypatch.setenv("TOCSIN_SWEEP_INTERVAL", "1m 30s")
    monkeypatch.setenv("TOCSIN_EGRESS_ALLOW", "")

    settings = load_settings()

    assert [str(network) for network in settings.hook_allow] == ["192.0.2.0/24", "::1/128"]
    assert settings.installation == {"region": "eu", "site": "Orléans"}
    assert settings.sweep_interval == timedelta(seconds=90)
    assert settings.egress_allow == ()


def test_a_bad_setting_is_named_and_a_secret_is_not_quoted(monkeypatch):
    monkeypatch.setenv("TOCSIN_MASTER_KEY", "hunter2")
    monkeypatch.setenv("TOCSIN_SWEEP_INTERVAL", "soon")

    with pytest.raises(CannotStart) as refusal:
        load_settings()

    assert "TOCSIN_SWEEP_INTERVAL: Write a duration" in str(refusal.value)
    assert "TOCSIN_MASTER_KEY" in str(refusal.value)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("name", "value", "advice"),
    [
        ("OIDC_ROLES", "sre=opertor,staff=viewer", "'operator'"),
        ("OIDC_ROLES", "CN=sre,OU=groups,staff", "Write pairs"),
        ("PROXY_URL", "http://user:hunter2@proxy.example", "HOST:PORT"),
        ("PROXY_URL", "socks5://proxy.example:1080", "HOST:PORT"),
        ("NO_PROXY", "https://git.example", "no scheme or port"),
    ],
)
def test_a_bad_role_list_or_proxy_is_refused_with_advice(monkeypatch, name, value, advice):
    monkeypatch.setenv(f"TOCSIN_{name}", value)

    with pytest.raises(CannotStart, match=f"TOCSIN_{name}: .*{advice}") as refusal:
        load_settings()

    assert "hunter2" not in str(refusal.value)
