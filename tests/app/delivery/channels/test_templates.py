import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.domain.channels.sandbox import TemplateFailed, render
from app.domain.channels.text import json_bytes, truncated, utf16_units, without_markdown
from tests.support.services import Slack, assert_no_markdown


@pytest.fixture
def slack(world, receiver):
    service = Slack(world, receiver)
    service.add_channel(group_wait="0")
    return service


def test_a_templates_first_line_is_the_title(world, hook, slack):
    template = """{{ firing }} x {{ alert.name | upper }} {{ alert.labels.missing }}
    {% for one in alerts %}
    {{ one.host }} ({{ one.labels.team | default('no team') }})
    {% endfor %}"""
    world.patch("/channels/ops", {"template": template})
    hook.receipts(
        [{"name": "Down", "host": "a", "labels": {"team": "db"}}, {"name": "Down", "host": "b"}]
    )
    world.deliver()

    lines = [line.strip() for line in slack.texts[0].splitlines()]
    assert lines[:3] == ["2 x DOWN", "a (db)", "b (no team)"]


def test_a_template_that_fails_at_send_time_gives_the_default_message(world, hook, slack):
    world.patch("/channels/ops", {"template": "{{ alert.value + 1 }}"})
    hook.fire(summary="No value comes with this one")
    world.deliver()

    [text] = slack.texts
    assert text.startswith("Warning: DiskFull\nNo value comes") and "template failed" in text


def test_a_preview_saves_and_sends_nothing(world, hook, slack):
    alert_id = hook.fire(host="db-7")["alert_id"]
    before = world.dump()

    assert world.post("/channels/ops/preview")["title"] == "Critical: DiskFull on db-1 /var"
    tried = world.post(
        "/channels/ops/preview", {"template": "{{ alert.host }}", "alert_id": alert_id}
    )
    assert (tried["title"], tried["error"]) == ("db-7", None)
    assert "hots" in world.post("/channels/ops/preview", {"template": "{{ alert.hots }}"})["error"]
    assert (world.dump(), slack.bodies) == (before, [])


@pytest.mark.parametrize(
    ("source", "problem"),
    [
        ("one\n{{ alert.name ", "line 2"),
        ("{{ alret.name }}", "'alret' is undefined"),
        ("{{ alert.name | shout }}", "shout"),
        ("{% if false %}x{% endif %}", "no text"),
        ("{{ alert.__class__.__mro__ }}", "unsafe"),
        ("{{ alert.name.center(1000000000) }}", "not safely callable"),
        ("{{ 9 ** 9 ** 9 }}", "not available"),
        ("{% set a = 1 %}", "only tags"),
        ("{% include 'x' %}", "only tags"),
        ("{{ range }}", "'range' is undefined"),
        ("{{ text" + " | replace('', 'aaaaaaaaaa')" * 12 + " }}", "too long"),
    ],
)
def test_a_bad_template_is_refused_when_saved(world, slack, source, problem):
    assert problem in world.patch("/channels/ops", {"template": source}, expect=422)["message"]


def test_nested_loops_are_stopped():
    with pytest.raises(TemplateFailed, match="longer than"):
        render("{% for a in text %}" * 4 + "{% endfor %}" * 4, {"text": "x" * 8000})


@given(st.text('a é😀*_\\@<\n"', max_size=80), st.integers(6, 60))
def test_fitted_text_keeps_to_the_limit_and_splits_no_escape(text, limit):
    for size in (utf16_units, json_bytes):
        cut = truncated(text, limit, without_markdown, size)
        assert size(cut) <= limit
        assert_no_markdown(cut)
        assert (cut == without_markdown(text)) == (size(without_markdown(text)) <= limit)
