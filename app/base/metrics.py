"""Counters kept by the processes themselves. No label holds a sender's text."""

from prometheus_client import Counter, Histogram

EVENTS = Counter("tocsin_events", "Events decided, by outcome.", ["outcome"])
DELIVERIES = Counter("tocsin_delivery_attempts", "Delivery attempts, by outcome.", ["outcome"])
JOBS = Counter("tocsin_jobs", "Jobs that a worker ran to their end.", ["kind", "state"])
SWEEPS = Histogram("tocsin_sweep_duration_seconds", "One run of a sweep.", ["sweep", "result"])
