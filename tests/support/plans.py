"""What each statement read, as PostgreSQL's auto_explain reports it."""

import json
from contextlib import contextmanager
from typing import NamedTuple

from sqlalchemy import event

_REPORT_EVERY_PLAN = """
    LOAD 'auto_explain';
    SET auto_explain.log_min_duration = 0;
    SET auto_explain.log_level = notice;
    SET auto_explain.log_format = json;
    SET auto_explain.log_analyze = on;
    SET auto_explain.log_buffers = on;
    SET auto_explain.log_timing = off;
    SET auto_explain.log_parameter_max_length = 0;
"""
_ROW_COUNTS = ("Actual Rows", "Rows Removed by Filter", "Rows Removed by Join Filter")


class Reading(NamedTuple):
    # At its busiest step, including the rows that the step discarded.
    rows: int
    buffers: int
    statement: str


class Plans:
    def __init__(self, runtime):
        self._notices = []
        engine = runtime.database.engine
        event.listen(engine, "connect", self._watch)
        engine.dispose()

    @contextmanager
    def recorded(self):
        """Yields a list, which at the end holds a `Reading` for each statement that ran."""
        self._notices.clear()
        readings = []
        yield readings
        readings += [_reading(one) for one in self._notices if "plan:" in one]

    def _watch(self, connection, _entry):
        with connection, connection.cursor() as cursor:
            cursor.execute(_REPORT_EVERY_PLAN)
        connection.notices = _Sink(self._notices.append)


class _Sink:
    """Not a list, which psycopg2 would cut short and SQLAlchemy would empty."""

    def __init__(self, append):
        self.append = append

    def __bool__(self):
        return False


def _reading(notice):
    explained = json.loads(notice.partition("plan:")[2])
    plan = explained["Plan"]
    buffers = plan["Shared Hit Blocks"] + plan["Shared Read Blocks"]
    return Reading(_most_rows(plan), buffers, " ".join(explained["Query Text"].split()))


def _most_rows(step):
    rows = round(sum(step.get(count, 0) for count in _ROW_COUNTS) * step["Actual Loops"])
    return max([rows, *map(_most_rows, step.get("Plans", ()))])
