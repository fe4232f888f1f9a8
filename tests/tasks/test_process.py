import subprocess
import sys

MASTER_KEY = "k1-" * 10

# The order of a worker with the solo or the threads pool.
START_AND_LOG = f"""
import structlog
from celery import signals
from tasks.process import runtime

runtime()
signals.setup_logging.send(None)
structlog.get_logger().warning("it failed", error="with {MASTER_KEY} in it")
"""


def test_a_workers_log_hides_known_secrets_after_celery_has_set_logging_up():
    environment = {
        "TOCSIN_DATABASE_URL": "postgresql://tocsin@/unused?host=/nonexistent",
        "TOCSIN_REDIS_URL": "redis+socket:///nonexistent",
        "TOCSIN_MASTER_KEY": MASTER_KEY,
    }

    log = subprocess.run(
        [sys.executable, "-c", START_AND_LOG], env=environment, capture_output=True, text=True
    ).stderr

    assert "it failed" in log
    assert MASTER_KEY not in log
