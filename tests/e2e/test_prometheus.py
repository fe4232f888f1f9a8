from tests.support.senders import running_prometheus
from tests.support.waiting import eventually

RULES = [
    {"alert": "Watchdog", "expr": "vector(1)", "labels": {"severity": "none"}},
    {"alert": "StillBroken", "expr": "vector(1)"},
    # It fires until Prometheus has recorded that it did, for a few seconds.
    {"alert": "Brief", "expr": "absent(count_over_time(was_sent[1h]) > 20)"},
    {"record": "was_sent", "expr": "count(ALERTS{alertname='Brief'})"},
]


def test_a_real_prometheus_fires_resolves_and_is_missed(new_instance, receiver, tmp_path):
    instance = new_instance().start()
    instance.channel(receiver)
    hook = instance.source(kind="prometheus")

    with running_prometheus(tmp_path / "prometheus", instance.port, hook.path, RULES):
        eventually(lambda: ("resolved", "Brief") in receiver.news())
        assert sorted(receiver.news()) == [
            ("fired", "Brief"),
            ("fired", "StillBroken"),
            ("resolved", "Brief"),
        ]

    eventually(lambda: ("fired", "WatchdogMissing") in receiver.news())
    alerts = {alert["name"]: alert for alert in instance.items("/alerts")}
    assert alerts["Brief"]["ending"] == "resolved"
    assert (alerts["StillBroken"]["state"], alerts["StillBroken"]["repeats"] > 0) == (
        "firing",
        True,
    )
    assert alerts["WatchdogMissing"]["severity"] == "critical"
