"""Celery's queues, routes and schedule.

Redis only carries wake-ups and ticks. Everything that is due is a row in PostgreSQL, so there are
no countdowns, no results and no redelivery here, and losing a message loses nothing.
"""

from kombu import Queue

from app.base.settings import load_settings
from tasks.redis_url import parse_redis_url

_settings = load_settings()
_redis = parse_redis_url(_settings.required("redis_url"), _settings.ca_bundle)

broker_url = _redis.url
broker_use_ssl = _redis.tls
# A replica or a full server answers with an error, which would otherwise end the worker.
broker_channel_error_retry = True
broker_connection_retry_on_startup = True
broker_connection_max_retries = None
broker_transport_options = {
    # Nothing needs redelivery, and kombu can crash while it restores messages after a disconnect.
    "ack_emulation": False,
    # After a failover, open connections get no answer and no end. A worker's loop also makes
    # blocking calls, so without a timeout it could wait for ever, short of its own health check.
    "socket_timeout": 5,
    "socket_connect_timeout": 5,
    "health_check_interval": 5,
    **_redis.transport_options,
}

# Separate queues, so that a long job or a slow probe never delays a page.
task_queues = [Queue(name, routing_key=name) for name in ("deliveries", "sweeps", "probes", "jobs")]
task_default_queue = "sweeps"
task_routes = {
    # These sweeps wait for the outside world.
    **{f"sweeps.{name}": {"queue": "probes"} for name in ("checks", "monitors", "proof-of-life")},
    **{f"{queue.name}.*": {"queue": queue.name} for queue in task_queues},
}
task_ignore_result = True
task_publish_retry = False
accept_content = ["json"]

worker_consumer = "tasks.consumer:PatientConsumer"
worker_prefetch_multiplier = 1
worker_hijack_root_logger = False
worker_redirect_stdouts = False
# It would cancel only tasks that acknowledge late, and none does. False warns at each reconnection.
worker_cancel_long_running_tasks_on_connection_loss = True
# A busy machine can take longer than the default 4 s to start a child.
worker_proc_alive_timeout = 30

_tick = _settings.sweep_interval.total_seconds()
_sweep_seconds = {
    **dict.fromkeys(("outbox", "expiry", "review", "schedules", "jobs", "outcomes"), _tick),
    **dict.fromkeys(
        ("escalation", "fallback", "handovers", "windows", "tallies", "heartbeats", "checks"), _tick
    ),
    **dict.fromkeys(("retention", "proof-of-life"), 12 * _tick),
    "monitors": _settings.evaluate_interval.total_seconds(),
}

beat_max_loop_interval = 10
beat_scheduler = "tasks.beat:TickScheduler"
beat_schedule = {
    name: {"task": f"sweeps.{name}", "schedule": seconds, "args": [seconds]}
    for name, seconds in _sweep_seconds.items()
    if seconds
}
