import re
from html import unescape

from tests.support.visitor import Visitor


def test_a_report_has_charts_says_what_they_leave_out_and_leads_to_its_alerts(world, hook):
    hook.fire("Disk", labels={"team": "<b>db</b>"})
    world.advance("5m")
    world.post(f"/alerts/{world.items('/alerts')[0]['id']}/acknowledge")
    hook.fire("Load", labels={"team": "web"})
    viewer = Visitor(world).signed_in_as("viewer")

    page = viewer.text("/reports?by=team&match=&since=")

    assert "Acknowledge, median: 5m</title>" in page
    assert "Not in these times: <strong>1</strong> waiting" in page
    assert "<b>db" not in page
    listed = viewer.text(unescape(re.search(r'class="name" href="(.*?)">&lt;b&gt;db', page)[1]))
    assert "Disk" in listed
    assert "Load" not in listed
    for link in re.findall(r'href="(/reports/\w+\?.*?)"', page):
        assert 'value="team"' in viewer.text(unescape(link))


def test_the_download_has_the_filters_and_says_when_it_is_incomplete(world, hook, admin):
    for name in ("Disk", "Load"):
        hook.fire(name)
    page = admin.text("/reports/noisiest?match=name%3DDisk&since=100d")
    assert "reaches past what is kept" in page

    file = admin.get(unescape(re.search(r'href="([^"]*)">Download CSV', page)[1]))

    assert file.mimetype == "text/csv"
    assert file.headers["Content-Disposition"].endswith('-incomplete.csv"')
    assert [line.split(",")[0] for line in file.text.splitlines()[1:]] == ['"Disk"']


def test_a_mistake_in_a_filter_keeps_the_form(admin):
    page = admin.get("/reports/response?since=yesterday&by=team")

    assert page.status_code == 422
    assert "Write how long ago" in page.text
    assert 'value="team"' in page.text
