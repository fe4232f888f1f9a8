"""The roles that Celery runs."""

import gc
import os
import re
import socket
import sys
import warnings
from collections.abc import Sequence

from celery.apps.beat import Beat
from celery.apps.worker import Worker
from celery.beat import EmbeddedService
from celery.exceptions import SecurityWarning

from app.base.errors import CannotStart
from app.base.logs import configure_logging
from app.base.settings import load_settings
from tasks.broker import refuse_cluster_mode
from tasks.celery import app


# Celery would replace the command that `ps` shows with a title of its own.
class _Worker(Worker):  # type: ignore[misc]
    def set_process_status(self, info: str) -> None:
        pass


class _Beat(Beat):  # type: ignore[misc]
    def set_process_title(self) -> None:
        pass

    def setup_logging(self) -> None:
        """Tocsin has set it up already."""


def run_worker(
    queues: Sequence[str], concurrency: int, pool: str, *, with_beat: bool = False
) -> None:
    # Celery warns root about pickled messages, which Tocsin never accepts.
    warnings.filterwarnings("ignore", category=SecurityWarning)
    # Only what these queues need, which saves memory.
    modules = {"sweeps" if queue == "probes" else queue for queue in queues}
    app.conf.include = [f"tasks.{module}" for module in ("heartbeat", *modules)]
    app.loader.import_default_modules()
    # The children then share the parent's memory instead of each copying it.
    gc.freeze()
    worker = _Worker(
        app=app,
        hostname=f"{'+'.join(queues)}-{os.getpid()}@{socket.gethostname()}",
        queues=list(queues),
        concurrency=concurrency,
        pool_cls=pool,
        # A thread pool acknowledges late, and would stall on a prefetch of one each.
        prefetch_multiplier=16 if pool == "threads" else 1,
        without_gossip=True,
        without_mingle=True,
        quiet=True,
    )
    if with_beat:
        EmbeddedService(app, thread=True, scheduler_cls=app.conf.beat_scheduler).start()
    worker.start()
    sys.exit(worker.exitcode)


def run_beat() -> None:
    configure_logging(load_settings().log_level)
    refuse_cluster_mode()
    # It sends tasks by name, so it need not load them.
    app.conf.include = ()
    _Beat(app=app, quiet=True, redirect_stdouts=False).run()


def run_flower(host: str, port: int) -> None:
    if not re.fullmatch(r".+:.+", os.environ.get("FLOWER_BASIC_AUTH", "")):
        raise CannotStart("Flower needs a login. Set FLOWER_BASIC_AUTH to USER:PASSWORD.")
    refuse_cluster_mode()
    options = [f"--address={host}", f"--port={port}", "--read_only", "--purge_offline_workers=600"]
    app.start(["flower", *options, "--max_tasks=10000"])
