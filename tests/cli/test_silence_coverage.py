from tests.support.pods import pods


def test_a_silence_for_an_unknown_severity_is_refused(cli, world):
    assert "severity is always critical" in cli("silence add severity=page --for 1h", code=1)
    assert world.items("/silences") == []


def test_a_new_silence_says_how_many_alerts_it_covers(cli, hook):
    pods(hook, range(3))
    pods(hook, [2], status="resolved")

    assert "It matches 2 firing alerts." in cli("silence add namespace=shop --for 1h")
    assert "It matches no firing alert" in cli("silence add namespace=shpo --for 1h")


def test_structured_matchers_get_that_advice_as_a_warning(world):
    def warnings(value):
        matchers = [{"field": "severity", "value": value}]
        return world.post("/silences", {"matchers": matchers, "for": "1h"})["warnings"]

    [warning] = warnings("page")
    assert "severity is always critical" in warning and "write labels.severity=page" in warning
    assert warnings("critical") == []
