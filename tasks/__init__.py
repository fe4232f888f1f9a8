"""Celery: thin tasks over the services in `app`. `celery -A tasks` finds `tasks.celery`."""
