"""A form that is pressed twice, reloaded, or posted after the session has ended."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from api.console import acting_once
from app.base.errors import Unavailable
from app.store import submissions
from tests.support.actions import shell
from tests.support.visitor import Visitor, csrf_of

SILENCE = {"matchers": "host=a", "for": "1h"}


@pytest.fixture
def press_twice(page, site):
    """The second press comes while the first one's answer is on its way."""
    network = page.context.new_cdp_session(page)
    network.send("Network.enable")
    slow = {"offline": False, "latency": 300, "downloadThroughput": -1, "uploadThroughput": -1}

    def press(label):
        network.send("Network.emulateNetworkConditions", slow)
        page.get_by_role("button", name=label, exact=True).first.evaluate(
            "button => { button.click(); setTimeout(() => button.click(), 150) }"
        )

    return press


def test_a_second_press_gets_the_result_of_the_first(world, hook, page, site, press_twice):
    hook.fire()
    world.post("/schedules", {"name": "tidy", "every": "1d", "action": shell("true")})

    page.goto(f"{site}/new/silence?matchers=host%3Dother")
    press_twice("Start silence")
    expect(page.locator(".notice.good[role=status]")).to_have_count(1)
    assert len(world.items("/silences")) == 1

    page.goto(f"{site}/drift")
    press_twice("Run now")
    expect(page.locator(".notice.good[role=status]")).to_have_count(1)
    assert len(world.items("/jobs")) == 1

    page.goto(f"{site}/alerts/1")
    press_twice("Acknowledge")
    expect(page.locator(".notice.good[role=status]")).to_have_count(1)
    expect(page.get_by_role("alert")).to_have_count(0)


def test_reloading_keeps_the_sign_in_link_that_was_shown(world, page, site):
    page.goto(f"{site}/users")
    page.get_by_role("button", name="Sign-in link").click()
    link = page.locator(".copyable pre").inner_text()

    page.reload()
    expect(page.locator(".copyable pre")).to_have_text(link)
    assert link.rpartition("/")[2] not in world.dump()
    assert Visitor(world).post(link).status_code == 303


def test_posts_that_arrive_together_act_once(world, admin):
    form = csrf_of(admin.text("/new/silence")) | SILENCE

    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda _: admin.client.post("/new/silence", data=form), range(4)))
    assert {answer.status_code for answer in answers} == {303}
    assert len(world.items("/silences")) == 1


def test_the_same_action_from_a_new_page_acts_again(world, admin, ops):
    admin.post("/channels/ops/test")
    admin.post("/channels/ops/test")

    assert world.queued() == ["test", "test"]


def test_a_refused_form_can_be_sent_again(world, admin, receiver):
    rule = {"name": "route", "when": "true", "action.channels": "ops"}
    form = csrf_of(admin.text("/new/rules")) | rule
    assert admin.client.post("/new/rules", data=form).status_code == 422

    world.channel(receiver)
    assert admin.client.post("/new/rules", data=form).status_code == 303


def test_an_action_whose_answer_was_lost_is_not_repeated(world, admin, monkeypatch):
    def fail(*_):
        raise Unavailable

    monkeypatch.setattr(submissions, "save_answer", fail)
    monkeypatch.setattr(acting_once, "LONGEST_WAIT_SECONDS", 0)
    form = csrf_of(admin.text("/new/silence")) | SILENCE
    admin.client.post("/new/silence", data=form)

    again = admin.client.post("/new/silence", data=form, follow_redirects=True)
    assert "Check whether it has been done" in again.text
    assert len(world.items("/silences")) == 1


def test_an_action_after_the_session_has_ended_leads_back(world, hook, page, site):
    hook.fire()
    page.goto(f"{site}/alerts/1")
    world.sql("DELETE FROM sessions")

    page.get_by_role("button", name="Acknowledge", exact=True).click()
    expect(page).to_have_url(f"{site}/sign-in?next=%2Falerts%2F1&unsent=1")
    assert world.get("/alerts/1")["acknowledged_by"] is None
