from datetime import UTC, timedelta

import pytest
from playwright.sync_api import expect

from app.base.clock import label_utc
from app.base.durations import format_elapsed, roughly


@pytest.mark.parametrize(
    ("seconds", "rough", "elapsed"),
    [
        (0.198, "0s", "198ms"),
        (8.198, "8s", "8.2s"),
        (59.99, "60s", "60s"),
        (185.4, "3m", "3m5s"),
        (4 * 3600 - 1, "4h", "3h59m59s"),
        (7 * 86400 - 0.3, "7d", "7d"),
    ],
)
def test_lengths_are_rounded_to_the_nearest(seconds, rough, elapsed):
    length = timedelta(seconds=seconds)
    assert (roughly(length), format_elapsed(length)) == (rough, elapsed)


@pytest.mark.parametrize(
    "labelled",
    [
        "silenced: host web-01 until 13:39 UTC (2 swallowed)",
        "cooldown 3s, next eligible 12:00:03 UTC",
        "approval 3 pending, expires 2031-02-03 14:32 UTC",
        "held until 13:39 UTC, in case another resolve follows",
    ],
)
def test_a_reason_names_its_zone_once(labelled):
    assert label_utc(labelled.replace(" UTC", "")) == label_utc(labelled) == labelled


def test_every_time_is_exact_and_names_its_zone(world, hook, page, site):
    tokyo = {"timezoneId": "Asia/Tokyo"}
    page.context.new_cdp_session(page).send("Emulation.setTimezoneOverride", tokyo)
    world.set_clock((world.now + timedelta(days=1)).replace(hour=3, minute=39, tzinfo=UTC))
    world.silence("7d", name="DiskFull")
    world.advance("1s")
    event = hook.fire()

    page.goto(f"{site}/events/{event['id']}")
    expect(page.locator(".lead")).to_contain_text("03:39 UTC")
    page.goto(f"{site}/silences")
    expect(page.locator("main")).to_contain_text("in 7d")
    expect(page.locator("main time").first).to_contain_text("12:39 GMT+9")

    world.silence("2h", name="Later")
    page.clock.run_for(11_000)
    expect(page.locator("main")).to_contain_text("14:39 GMT+9")
