"""The API's server."""

import gc
import multiprocessing
import os
import socket
from functools import partial
from typing import Any

from granian import Granian
from granian.constants import HTTPModes, Interfaces
from granian.log import LogLevels

from app.errors import CannotStart
from app.lifeline import die_with_parent
from app.settings import load_settings
from tocsin.shared_metrics import shared_metrics

# Most of them wait for a commit that they share, so there are many.
THREADS = 32
MOST_CONNECTIONS = 2048
SHUTDOWN_SECONDS = 25


def serve(host: str, port: int, processes: int) -> None:
    settings = load_settings()
    with shared_metrics():
        # Imported and built before the fork, so that the processes share the memory.
        import tasks.process  # noqa: F401
        from api.console.oidc import check_provider
        from api.factory import build_app
        from tocsin.preparing import check_before_forking

        check_provider(settings)
        check_before_forking(settings)
        loader = partial(_load_application, build_app(), os.getpid())
        multiprocessing.set_start_method("fork", force=True)
        gc.freeze()
        Granian(
            "tocsin",
            address=free_address(host, port),
            port=port,
            interface=Interfaces.WSGI,
            http=HTTPModes.http1,
            websockets=False,
            workers=processes,
            blocking_threads=THREADS,
            backpressure=MOST_CONNECTIONS,
            respawn_failed_workers=True,
            workers_kill_timeout=SHUTDOWN_SECONDS,
            log_level=LogLevels.error,
            # Through Tocsin's own handler.
            log_dictconfig={"handlers": {}, "loggers": {"_granian": {}}},
        ).serve(target_loader=loader, wrap_loader=False)


def free_address(host: str, port: int) -> str:
    """The host's address. Granian would share a port that another Granian has, so look first."""
    try:
        family, _, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        socket.create_server(address, family=family).close()
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise CannotStart(
            f"Cannot listen on {host} port {port}: {reason}. Choose another with --host or --port."
        ) from None
    return str(address[0])


def _load_application(application: Any, parent: int) -> Any:
    from api.factory import attach_runtime
    from app.sources.listening import keep_marking
    from tasks.broker import is_broker_up
    from tasks.process import runtime

    die_with_parent(parent)
    attach_runtime(application, runtime(), is_broker_up)
    keep_marking(runtime().database)
    return application
