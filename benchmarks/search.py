"""Lists, groups and console pages of 100,000 open alerts, for several kinds of search."""

from benchmarks.alerts import batches
from benchmarks.driver import post_all
from benchmarks.million import signed_in
from benchmarks.products.tocsin import running_tocsin
from benchmarks.workloads import ALERTS, milliseconds_to_get

RESOLVED = 50_000
# Those that find only the oldest alerts, or none, are the slowest for a list.
PAGES = """
    /api/v1/alerts?state=firing&match=team=team-3
    /api/v1/alerts?state=firing&match=instance=node-7.example.com:9100
    /api/v1/alerts?state=firing&match=instance=~"(?i)NODE-[0-9][.].*"
    /api/v1/alerts?state=firing&match=NODE-7.example
    /api/v1/alerts/groups /api/v1/alerts/groups?by=team /api/v1/alerts/groups?by=team,service
    /api/v1/alerts/groups?by=instance /api/v1/alerts/groups?match=team=team-3
    /api/v1/alerts/groups?by=team&match=env=prod
    /api/v1/alerts/groups?match=service=~"(?i)SERVICE-1.*"
    / /alerts /alerts?by=none /alerts?by=team,service /alerts?match=team=team-3 /alerts?match=absent
    /api/v1/events?match=absent
"""


def search_open_alerts(folder):
    """It measures as soon as the alerts are stored, without waiting for a vacuum."""
    with running_tocsin(folder, None) as product:
        ending = batches(RESOLVED, 100, first=ALERTS)
        post_all(product.url, map(product.body, ending), 4)
        post_all(product.url, (product.body(batch, "resolved") for batch in ending), 4)
        post_all(product.url, map(product.body, batches(ALERTS, 100)), 4)
        session = signed_in(product.instance)
        return {
            f"search: `{path}`, ms": milliseconds_to_get(session, product.instance.url + path)
            for path in PAGES.split()
        }
