"""Importing this declares every table on `metadata`."""

import app.store.tables.access
import app.store.tables.alerts
import app.store.tables.approvals
import app.store.tables.backups
import app.store.tables.checks
import app.store.tables.config
import app.store.tables.events
import app.store.tables.heartbeats
import app.store.tables.inhibitions
import app.store.tables.jobs
import app.store.tables.log_alerts
import app.store.tables.monitors
import app.store.tables.outbox
import app.store.tables.overview
import app.store.tables.rules
import app.store.tables.schedules
import app.store.tables.silences
import app.store.tables.sources
import app.store.tables.sweeps  # noqa: F401
from app.store.db import metadata

__all__ = ["metadata"]
