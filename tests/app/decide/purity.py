"""Watches every call that some code makes, including calls into C."""

import sys
from contextlib import contextmanager

OUTSIDE_WORLD = (
    *("app.store", "app.pipeline", "sqlalchemy", "psycopg2", "redis"),
    *("socket", "_socket", "ssl", "_ssl", "select", "pycurl"),
    *("subprocess", "_posixsubprocess", "multiprocessing", "posix", "time"),
)


@contextmanager
def calls_to_the_outside():
    """Yields a set, which collects the calls to a database, a socket, a process or the clock."""
    calls = set()

    def watch(frame, event, function):
        if event == "call":
            name = f"{frame.f_globals.get('__name__')}.{frame.f_code.co_name}"
        elif event == "c_call":
            module = function.__module__ or type(function.__self__).__module__
            name = f"{module}.{function.__name__}"
        else:
            return
        if name.startswith(tuple(f"{module}." for module in OUTSIDE_WORLD)):
            calls.add(name)

    previous = sys.getprofile()
    sys.setprofile(watch)
    try:
        yield calls
    finally:
        sys.setprofile(previous)
