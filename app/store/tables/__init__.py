"""Importing this declares every table on `metadata`."""

import app.access.tables
import app.alerts.tables
import app.approvals.tables
import app.backups.tables
import app.checks.tables
import app.config.tables
import app.events.tables
import app.heartbeats.tables
import app.inhibitions.tables
import app.jobs.tables
import app.log_alerts.tables
import app.monitors.tables
import app.outbox.tables
import app.overview.tables
import app.rules.tables
import app.schedules.tables
import app.silences.tables
import app.sources.tables
import app.sweeps.tables  # noqa: F401
from app.db import metadata

__all__ = ["metadata"]
