"""The list and the groups of 100,000 open alerts, for several kinds of search."""

from urllib.parse import urlencode

import requests

from benchmarks.alerts import batches
from benchmarks.driver import post_all
from benchmarks.products.tocsin import running_tocsin
from benchmarks.workloads import ALERTS, milliseconds_to_get

# Those that find only the oldest alerts are the slowest for a list.
SEARCHES = (
    "",
    'team=team-3 severity=~"critical|warning"',
    "instance=node-7.example.com:9100",
    'instance=~"node-[0-9][.].*"',
    "NODE-7.example",
)


def search_open_alerts(folder):
    with running_tocsin(folder, None) as product:
        post_all(product.url, map(product.body, batches(ALERTS, 100)), 4)
        session = requests.Session()
        session.headers.update(product.headers)
        api = f"{product.instance.url}/api/v1"
        return {
            f"`{path}` for `{match.replace('|', ' or ') or 'everything'}`, ms": milliseconds_to_get(
                session, f"{api}{path}&{urlencode({'match': match})}"
            )
            for match in SEARCHES
            for path in ("/alerts?state=firing", "/alerts/groups?by=name", "/alerts/groups?by=team")
        }
