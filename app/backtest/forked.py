"""A function that runs in a copy of this process, so that it can use a second core."""

import multiprocessing
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection
from typing import Any

from app.base.parent_process import die_with_parent


@contextmanager
def forked(function: Callable[[Any], Any]) -> Iterator[Connection]:
    """Send an argument, and receive the function's result. The copy keeps its state."""
    ours, theirs = multiprocessing.Pipe()
    copy = multiprocessing.get_context("fork").Process(
        target=_serve, args=(function, theirs, os.getpid())
    )
    with theirs:
        copy.start()
    try:
        yield ours
    finally:
        copy.kill()
        copy.join()
        ours.close()


def _serve(function: Callable[[Any], Any], connection: Connection, parent: int) -> None:
    die_with_parent(parent)
    while True:
        connection.send(function(connection.recv()))
