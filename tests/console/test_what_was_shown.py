"""Pages show what matters first, and their buttons do no more than the page showed."""

import re
from html import unescape

import pytest

from tests.support.pods import pods


def acknowledge_button(page):
    return unescape(re.search(r'action="(/alerts/\d+/acknowledge.*?)"', page)[1])


@pytest.mark.parametrize("path", ["/", "/alerts", "/alerts/{}"])
def test_one_alerts_button_does_not_cover_a_rise(world, hook, admin, path):
    alert_id = hook.fire(severity="warning")["alert_id"]
    button = acknowledge_button(admin.text(path.format(alert_id)))
    hook.fire(severity="critical")

    page = admin.post(button, follow_redirects=True).text

    assert "has risen to critical" in page
    assert not world.get(f"/alerts/{alert_id}")["acknowledged"]
    admin.post(acknowledge_button(admin.text(path.format(alert_id))))
    assert world.get(f"/alerts/{alert_id}")["acknowledged"]


def test_a_silence_from_a_list_for_a_period_says_that_it_covers_more(hook, admin):
    pods(hook, range(2))

    for period, is_warned in (("", False), ("&since=1h", True), ("&until=0s", True)):
        page = admin.text(f"/alerts?match=namespace=shop{period}")
        links = re.findall(r'href="(/new/silence\?matchers[^"]+)"', page)
        forms = [admin.text(unescape(one)) for one in links]
        assert ["outside the period" in form for form in forms] == [is_warned] * 2


def test_the_overview_shows_crashing_pods_as_one_incident(world, hook, admin):
    hook.fire("DiskFull", severity="critical")
    pods(hook, range(200))
    for number in range(3):
        hook.fire(f"Other{number}", severity="critical")

    card = admin.text("/").partition("Needs attention")[2].partition("Events by outcome")[0]

    assert card.count(">Crashing<") == 1 and "200 alerts" in card and "shop/api-199" in card
    assert "DiskFull" in card and "Show all" not in card
    form = re.search(r'<form[^>]*action="/alerts/acknowledge".*?</form>', card, re.DOTALL)[0]
    hidden = {name: unescape(one) for name, one in re.findall(r'name="(\w+)" value="(.*?)"', form)}
    admin.post("/alerts/acknowledge", {**hidden, "all": ""})
    assert "Crashing" not in admin.text("/").partition("Events by outcome")[0]


def test_the_first_event_is_remembered_after_its_source_is_deleted(world, hook, admin):
    hook.fire()
    world.source("other")
    world.delete("/sources/prod")

    assert "An event has arrived." in admin.text("/")


def test_a_window_lists_its_next_occurrence_first(world, admin):
    world.set_clock(world.at("1d").replace(hour=2, minute=30, second=0))
    matchers = [{"field": "host", "value": "db"}]
    world.post("/windows", {"name": "w", "cron": "0 2 * * *", "for": "1h", "matchers": matchers})

    ends = [int(one) for one in re.findall(r"/silences/(\d+)/end", admin.text("/windows/w"))]

    assert len(ends) > 1 and ends == sorted(ends)


def test_a_wrong_time_zone_is_reported_only_beside_its_field(admin):
    fields = {"name": "w", "cron": "0 2 * * *", "timezone": "Mars/Base"}

    preview = admin.post("/trials/schedule", fields).text
    assert "notice bad" not in preview and "time zone" in preview


def test_a_new_slack_channel_asks_for_the_webhook_first(admin):
    form = admin.text("/new/channels?kind=slack")

    shown, _, folded = form.partition('id="fields"')[2].partition("<details")
    assert re.findall(r' name="(\w+)"', shown) == ["name", "kind", "url_ref"]
    assert folded.index("Or use a Slack app") < folded.index('name="token_ref"')


@pytest.mark.parametrize("name", ["", "chat"])
def test_an_empty_slack_form_marks_the_webhook(admin, name):
    page = admin.post("/new/channels", {"kind": "slack", "name": name}).text

    problems = re.findall(r'class="problem" role="alert">(.*?)<', page)
    assert problems[-1].startswith("Paste the webhook") and len(problems) == 2 - bool(name)
