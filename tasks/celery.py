"""The Celery application."""

from celery import Celery

import celeryconfig

app = Celery(
    "tocsin", include=["tasks.deliveries", "tasks.heartbeat", "tasks.jobs", "tasks.sweeps"]
)
app.config_from_object(celeryconfig)
