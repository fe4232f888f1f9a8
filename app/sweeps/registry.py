"""Every sweep, by name. celeryconfig.py says how often each runs."""

from collections.abc import Callable

from app.sweeps.expiry import expire_alerts
from app.sweeps.fence import Pass
from app.sweeps.outbox import tend_outbox
from app.sweeps.retention import prune
from app.sweeps.review import review_withheld

SWEEPS: dict[str, Callable[[Pass], None]] = {
    "outbox": tend_outbox,
    "expiry": expire_alerts,
    "review": review_withheld,
    "retention": prune,
}
