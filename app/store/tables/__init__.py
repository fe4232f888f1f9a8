"""Importing this declares every table on `metadata`."""

import app.store.tables.access
import app.store.tables.alerts
import app.store.tables.chat
import app.store.tables.config
import app.store.tables.events
import app.store.tables.incidents
import app.store.tables.jobs
import app.store.tables.notes
import app.store.tables.outbox
import app.store.tables.overview
import app.store.tables.rotas
import app.store.tables.silences
import app.store.tables.sources
import app.store.tables.sweeps
import app.store.tables.watch  # noqa: F401
from app.store.db import metadata

__all__ = ["metadata"]
