"""Ends alerts whose time has run out."""

from datetime import timedelta

from sqlalchemy import func, select, true

from app.alerts.service import input_about
from app.alerts.tables import alerts
from app.events.model import Cause
from app.sources.tables import listening
from app.sweeps.feeding import feed
from app.sweeps.fence import Pass

# After a break in listening, a sender gets its usual time to repeat itself, up to this.
LONGEST_GRACE = timedelta(minutes=10)


def expire_alerts(this_pass: Pass) -> None:
    grace = func.least(alerts.c.expires_at - alerts.c.last_seen_at, LONGEST_GRACE)
    heard_until = select(listening.c.until).scalar_subquery()
    query = (
        select(alerts)
        .join(listening, true())
        .where(alerts.c.expires_at <= heard_until, listening.c.since + grace <= heard_until)
    )
    feed(this_pass, query, lambda alert: input_about(alert, Cause.EXPIRED))
