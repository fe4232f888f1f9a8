import json
import logging
import subprocess
import sys
import threading

import pytest

from tests.support.receiver import Receiver
from tests.support.waiting import eventually
from tocsin.forwarding import record_in
from tocsin_handler import AlertHandler
from tocsin_handler.sender import CAPACITY


@pytest.fixture
def tocsin():
    started = Receiver().start()
    started.records = lambda: [record for post in started.accepted for record in post.body]
    yield started
    started.stop()


@pytest.fixture
def logger_to(request):
    logger = logging.getLogger(request.node.name)

    def attach(url, **options):
        logger.addHandler(AlertHandler(url, **options))
        return logger

    yield attach
    for handler in logger.handlers[:]:
        logger.removeHandler(handler)
        handler.close()


def test_it_sends_the_template_and_where_it_came_from(tocsin, logger_to, caplog):
    log = logger_to(tocsin.url, service="shop")
    log.error("not an alert")
    try:
        raise KeyError("hunter2")
    except KeyError:
        log.exception("ALERT: login as %s failed", "hunter2", extra={"count": 2, "blob": object()})

    [record] = eventually(tocsin.records)
    assert record.pop("site").startswith("test_handler.py:")
    assert record.pop("host")
    assert record == {
        "message": "ALERT: login as %s failed",
        "logger": log.name,
        "service": "shop",
        "exception": "KeyError",
        "count": 2,
        "blob": None,
    }
    assert caplog.messages[-1] == "ALERT: login as hunter2 failed"


def test_arguments_go_only_when_asked(tocsin, logger_to):
    logger_to(tocsin.url, include_args=True).error("ALERT: %d left", 3)

    assert eventually(tocsin.records)[0]["message"] == "ALERT: 3 left"


def test_logging_never_waits_for_tocsin_and_says_what_it_lost(tocsin, logger_to, caplog):
    let_go = threading.Event()
    tocsin.answer = lambda received: let_go.wait(60) and 200
    log = logger_to(tocsin.url)

    # This would never return if any call waited for the answer.
    for _ in range(1000):
        log.error("ALERT: flood")
    let_go.set()

    eventually(lambda: len(tocsin.records()) >= CAPACITY)
    assert f"alert queue overflow: {1000 - CAPACITY} alerts were only logged" in caplog.messages


def test_alerts_wait_in_the_queue_until_tocsin_is_back(tocsin, logger_to, caplog):
    tocsin.stop()
    logger_to(f"{tocsin.url}/hook/the-token").error("ALERT: while down")
    eventually(lambda: "cannot reach Tocsin" in caplog.text)

    tocsin.start()

    assert len(eventually(tocsin.records)) == 1
    assert "the-token" not in caplog.text


def test_it_works_after_a_fork_and_is_flushed_at_every_exit(tocsin):
    program = f"""
import logging, multiprocessing, os, sys
from tocsin_handler import AlertHandler
logging.getLogger().addHandler(AlertHandler({tocsin.url!r}))
logging.error("ALERT: before")
if os.fork() == 0:
    logging.error("ALERT: forked")
    sys.exit()
os.wait()
pooled = multiprocessing.get_context("fork").Process(target=logging.error, args=["ALERT: pooled"])
pooled.start()
pooled.join()
logging.error("ALERT: last words")
assert not {{"app", "flask", "celery"}} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", program], check=True, timeout=60)

    messages = sorted(record["message"][7:] for record in tocsin.records())
    assert messages == ["before", "forked", "last words", "pooled"]


def test_forwarding_passes_every_byte_through(tocsin):
    record = json.dumps({"msg": "ALERT: from json", "count": 2}).encode()
    log = (
        b"plain\r\n\xff\xfe binary \0\n"
        + record
        + b"\n"
        + b"x" * 3_000_000
        + b"\nALERT: no newline"
    )
    command = [sys.executable, "-m", "tocsin", "logs", "forward", "--url", tocsin.url]

    assert subprocess.run(command, input=log, capture_output=True, check=True).stdout == log
    assert [r.get("msg") or r["message"] for r in tocsin.records()] == [
        "ALERT: from json",
        "ALERT: no newline",
    ]


@pytest.mark.parametrize(
    ("line", "is_alert"),
    [
        ("2027-01-04 08:15:30,412 ERROR shop ALERT: low", True),
        ("2027-01-04 08:15:30,412 - shop - ERROR - ALERT: low", True),
        ("2027/01/04 08:15:30 ERROR ALERT: low", True),
        ("Jan  4 08:15:30 nas backup[12]: ALERT: low", True),
        ("ERROR:root:ALERT: low", True),
        ("\x1b[31m[error]\x1b[0m ALERT: low\r\n", True),
        ('time=08:15:30 level=ERROR msg="ALERT: low" count=3', True),
        ("this is not an ALERT: low", False),
        ("2027-01-04 08:15:30 INFO user searched for ALERT: low", False),
        ('{"msg": "saw ALERT: low"}', False),
    ],
)
def test_a_text_line_counts_if_only_a_loggers_preamble_comes_first(line, is_alert):
    assert record_in(line.encode()) == ({"message": "ALERT: low"} if is_alert else None)
