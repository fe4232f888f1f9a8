"""The domain, one package per feature. It imports neither Flask nor Celery."""
