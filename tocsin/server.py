"""The API's server."""

import gc
import multiprocessing
import os
import resource
import socket
from functools import cache, partial
from typing import TYPE_CHECKING, Any

from granian import Granian
from granian.constants import HTTPModes, Interfaces
from granian.http import HTTP1Settings
from granian.log import LogLevels

from app.base.errors import CannotStart
from app.base.parent_process import die_with_parent

if TYPE_CHECKING:
    from flask import Flask

# For each process.
MOST_CONNECTIONS = 4096
# It bounds a request's headers, and what each connection holds of a body that is not being read.
READ_BUFFER = 128 * 1024
SHUTDOWN_SECONDS = 25


def serve(host: str, port: int, processes: int) -> None:
    """Call it inside `shared_metrics`."""
    _raise_open_file_limit()
    # Imported and built before the fork, so that the processes share the memory.
    import tasks.process  # noqa: F401
    import tocsin.gateway  # noqa: F401

    loader = partial(_load_application, shared_application(), os.getpid())
    multiprocessing.set_start_method("fork", force=True)
    gc.freeze()
    Granian(
        "tocsin",
        process_name=f"tocsin serve --host {host} --port {port}",
        address=free_address(host, port),
        port=port,
        interface=Interfaces.RSGI,
        http=HTTPModes.http1,
        http1_settings=HTTP1Settings(max_buffer_size=READ_BUFFER),
        websockets=False,
        workers=processes,
        backpressure=MOST_CONNECTIONS,
        respawn_failed_workers=True,
        workers_kill_timeout=SHUTDOWN_SECONDS,
        log_level=LogLevels.error,
        # Through Tocsin's own handler.
        log_dictconfig={"handlers": {}, "loggers": {"_granian": {}}},
    ).serve(target_loader=loader, wrap_loader=False)


@cache
def shared_application() -> "Flask":
    from api.factory import build_app

    return build_app()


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


def _raise_open_file_limit() -> None:
    """Under the usual limit of 1,024, that many idle connections would shut out the database."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 2 * MOST_CONNECTIONS
    if soft < wanted:
        allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))


def _load_application(application: "Flask", parent: int) -> Any:
    from api.factory import attach_runtime
    from app.intake.listening import keep_marking
    from tasks.broker import is_broker_up
    from tasks.process import runtime
    from tocsin.gateway import Gateway

    die_with_parent(parent)
    attach_runtime(application, runtime(), is_broker_up)
    keep_marking(runtime().database)
    return Gateway(application)
