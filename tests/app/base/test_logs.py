import json
import logging
from io import StringIO

import pytest
import structlog

from app.base.errors import Unavailable


@pytest.mark.parametrize("logger", [structlog.get_logger(), logging.getLogger("a library")])
@pytest.mark.parametrize(
    ("error", "has_traceback"), [(Unavailable("It is away."), False), (KeyError("a bug"), True)]
)
def test_only_an_unexpected_error_has_a_traceback(monkeypatch, logger, error, has_traceback):
    [handler] = [
        one
        for one in logging.getLogger().handlers
        if isinstance(one.formatter, structlog.stdlib.ProcessorFormatter)
    ]
    monkeypatch.setattr(handler, "stream", StringIO())
    try:
        raise error
    except Exception:
        logger.exception("the work failed")

    line = json.loads(handler.stream.getvalue())
    assert ("exception" in line) == has_traceback
    assert error.args[0] in str(line)
