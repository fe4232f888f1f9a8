import re
from html import unescape

from playwright.sync_api import expect

from tests.app.alerts.test_search import pods

PHONE = {"width": 390, "height": 720}


def link(page, label):
    return unescape(re.search(rf'href="([^"]*)"[^>]*>{re.escape(label)}', page)[1])


def matchers_in(form):
    return unescape(re.search(r"<textarea[^>]*>(.*?)</textarea>", form)[1])


def silenced(world):
    return [alert["subject"] for alert in world.items("/alerts") if alert["silenced"]]


def test_a_group_shows_shared_labels_once_and_its_chips_narrow_the_search(hook, admin):
    hook.receipts(pods(9, "shop") + pods(2, "db") + [{"name": "Other"}])

    listed = admin.text("/alerts")
    assert ">11 alerts<" in listed
    assert listed.count(">cluster=eu<") == 1
    assert admin.text(link(listed, "List all 11")).count("Select alert") == 11

    shop = admin.text(link(listed, "namespace=shop<"))
    assert re.findall(r">(\w+)/web-\d<", shop) == ["shop"] * 9
    assert link(shop, "pod=web-3<") == "/alerts?match=namespace%3Dshop+pod%3Dweb-3"
    assert ">namespace=db</a>\n" in admin.text("/alerts?by=namespace")


def test_suggestions_complete_names_and_values(hook, admin):
    hook.receipts(pods(2, "shop") + pods(1, "Data base", "Slow"))

    def suggested(typed):
        options = admin.text(f"/alerts/suggestions?match={typed}")
        return list(map(unescape, re.findall(r'value="(.*?)"', options)))

    assert suggested("names") == ["namespace="]
    assert suggested("namespace=") == ["namespace=shop", 'namespace="Data base"']
    assert suggested("name=Slow namespace!=") == ['name=Slow namespace!="Data base"']
    assert suggested("SHO") == ["namespace=shop"]
    assert suggested('a="b c') == []


def test_a_bad_search_is_explained_beside_what_was_typed(admin):
    for path in ("/alerts", "/events"):
        answer = admin.get(f"{path}?match=pod=~(")
        assert answer.status_code == 422
        assert 'value="pod=~("' in answer.text
        assert "bad regular expression" in answer.text


def test_events_are_searched_by_name_host_or_a_source_with_a_space(hook, admin):
    hook.fire("Full", host="db-1")
    hook.fire("Slow", host="web-1")

    found = admin.text("/events?match=DB-1")
    assert ">Full<" in found
    assert ">Slow<" not in found
    assert "None match." in admin.text("/events?source=my+source")


def test_a_resolved_alert_is_found_and_its_summary_is_in_the_past(hook, admin):
    hook.fire(summary="Disk is full")
    hook.resolve(summary="Disk is full")

    assert "Was: Disk is full" in admin.text("/alerts?match=full")


def test_silencing_an_alert_covers_it_alone_until_it_is_widened(world, hook, admin):
    hook.receipts(pods(3, "shop") + pods(1, "db"))
    form = admin.text(link(admin.text("/alerts?match=pod=web-1"), "Silence<"))

    admin.post("/new/silence", {"matchers": matchers_in(form), "for": "1h"})
    hook.receipts([{**pods(2, "shop")[1], "fingerprint": "its twin"}])
    assert silenced(world) == ["shop/web-1"]

    wider = admin.text(link(form, "… with namespace=shop<"))
    admin.post("/new/silence", {"matchers": matchers_in(wider), "for": "1h"})
    assert len(silenced(world)) == 4


def test_a_silences_preview_leads_to_all_that_it_covers(hook, admin):
    hook.receipts(pods(20, "shop") + pods(1, "db"))

    preview = admin.post("/trials/silence", {"matchers": "crash namespace=shop"}).text
    assert "It covers 20 firing alerts" in preview
    assert admin.text(link(preview, "List all 20")).count("Select alert") == 20


def test_the_silence_form_names_its_own_fields(admin):
    def problem(**fields):
        page = admin.post("/new/silence", {"for": "1h", "matchers": "a=b", **fields}).text
        return unescape(re.search(r'role="alert">(.*?)<', page)[1])

    assert problem(matchers="") == "Matchers: Enter at least one, such as host=web-01."
    assert problem(matchers="pod=~(").startswith('Matchers: pod=~"(": Cannot use this')
    assert problem(starts_at="2001-01-01T00:00").startswith("Starting: ")
    assert problem(**{"for": "soon"}).startswith("For: ")


def test_scheduled_silences_begin_with_the_soonest_and_can_be_cancelled(world, admin):
    for hours in (*range(1, 23), 2):
        start = world.at(f"{hours}h").isoformat()
        world.post("/silences", {"match": f"host=h{hours}", "for": "1h", "starts_at": start})

    first = admin.text("/silences")
    shown = re.findall(r"<code>host=h(\d+)", first + admin.text(link(first, "Later")))
    assert list(map(int, shown)) == [1, 2, *range(2, 23)]

    admin.post("/silences/1/end")
    after = admin.text("/silences")
    assert "Cancelled silence 1. It had not begun." in after
    assert 'aside">cancelled ' in after


def test_on_a_phone_all_that_was_seen_is_acknowledged_and_no_more(world, hook, page, site):
    hook.receipts(pods(120, "shop") + pods(3, "db"))
    page.set_viewport_size(PHONE)
    page.goto(f"{site}/alerts?match=namespace=shop")

    page.get_by_label("Select all 120").check()
    expect(page.get_by_text("The list does not refresh")).to_be_in_viewport()
    hook.receipts(pods(1, "shop", "New"))
    page.get_by_role("button", name="Acknowledge selected").click()
    expect(page.get_by_text("Acknowledged 120 of 120.")).to_be_visible()

    page.goto(f"{site}/alerts")
    page.get_by_label("Select all 4").check()
    page.get_by_role("button", name="Clear selection").click()
    expect(page.get_by_label("Select all 4")).not_to_be_checked()
    page.get_by_role("button", name="Acknowledge 3").click()
    expect(page.get_by_text("Acknowledged 3 of 3.")).to_be_visible()
    assert [one["name"] for one in world.items("/alerts") if not one["acknowledged"]] == ["New"]

    page.get_by_role("link", name="Silence", exact=True).first.click()
    preview = page.get_by_text("It covers 1 firing alert,").bounding_box()
    assert preview["y"] < page.get_by_role("button", name="Start silence").bounding_box()["y"]


def test_the_history_says_how_far_it_searched_and_goes_on_from_there(hook, admin, monkeypatch):
    monkeypatch.setattr("api.console.alerts.HISTORY_SEARCHED", 3)
    monkeypatch.setattr("api.console.alerts.HISTORY_SEARCHED_IN_PREVIEW", 2)
    for number in range(9):
        name = f"{'Needle' if number in (0, 3, 4) else 'Hay'}{number}"
        hook.fire(name, host=f"h{number}")
        hook.resolve(name, host=f"h{number}")

    pages = [admin.text("/alerts?match=needle")]
    while "Search older ones" in pages[-1]:
        pages.append(admin.text(link(pages[-1], "Search older ones")))

    assert "None match among the 2 alerts that were searched." in pages[0]
    found = [re.findall(r'">(Needle\d)</a>', page) for page in pages]
    assert found == [[], ["Needle4"], ["Needle3"], ["Needle0"]]
    assert "Needle0" in admin.text("/alerts?host=h0")


def test_the_browser_goes_on_with_a_long_search_of_events(hook, page, site, monkeypatch):
    monkeypatch.setattr("app.alerts.event_search.IDS_IN_A_STEP", 4)
    monkeypatch.setattr("app.alerts.event_search.SECONDS_FOR_A_PAGE", 0)
    hook.receipts([{"name": f"{'Needle' if n in (1, 5) else 'Hay'}{n}"} for n in range(14)])

    page.goto(f"{site}/events?match=needle")
    expect(page.locator("#found a.name")).to_have_text(["Needle5", "Needle1"])
    expect(page.locator("#found")).not_to_contain_text(re.compile("Searched back|None match"))

    page.goto(f"{site}/events?match=absent")
    expect(page.locator("#found")).to_have_text("None match.")
