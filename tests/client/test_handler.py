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
        ("this is not an ALERT: low", False),
        ("2027-01-04 08:15:30 INFO user searched for ALERT: low", False),
        ('{"msg": "saw ALERT: low"}', False),
    ],
)
def test_a_text_line_counts_if_only_a_loggers_preamble_comes_first(line, is_alert):
    assert record_in(line.encode()) == ({"message": "ALERT: low"} if is_alert else None)


def run_program(tocsin, body):
    program = f"""
import logging, logging.handlers, multiprocessing, queue
from tocsin_handler import AlertHandler
url = {tocsin.url!r}
{body}
"""
    return subprocess.run(
        [sys.executable, "-c", program], check=True, timeout=60, capture_output=True, text=True
    )


def test_a_burst_before_exit_is_sent_whole(tocsin):
    body = """
logging.basicConfig(handlers=[logging.StreamHandler(), AlertHandler(url)])
for count in range(300):
    logging.error("ALERT: burst", extra={"count": count})
"""
    assert "overflow" not in run_program(tocsin, body).stderr
    assert len(tocsin.records()) == 300


def test_a_503_at_exit_is_retried(tocsin):
    tocsin.answer = lambda received: 503 if len(tocsin.attempts) == 1 else 200

    run_program(tocsin, "logging.root.addHandler(AlertHandler(url)); logging.error('ALERT: last')")

    assert [record["message"] for record in tocsin.records()] == ["ALERT: last"]


LOGIN_FAILS = """
def log_in():
    try:
        raise KeyError("in the traceback")
    except KeyError:
        logging.exception("ALERT: login as %s failed", "hunter2")
"""


@pytest.mark.parametrize(
    ("include_args", "message"),
    [(False, "ALERT: login as %s failed"), (True, "ALERT: login as hunter2 failed")],
)
@pytest.mark.parametrize("layout", ["%(message)s", "%(levelname)s %(message)s"])
def test_a_queue_handler_in_front_changes_nothing(tocsin, include_args, message, layout):
    body = f"""{LOGIN_FAILS}
records = queue.Queue()
listener = logging.handlers.QueueListener(records, AlertHandler(url, include_args={include_args}))
logging.basicConfig(handlers=[logging.handlers.QueueHandler(records)], format={layout!r})
listener.start()
log_in()
logging.error("someone searched for %s", "ALERT: x")
listener.stop()
"""
    run_program(tocsin, body)

    [record] = tocsin.records()
    assert (record["message"], record["exception"]) == (message, "KeyError")
    assert "traceback" not in json.dumps(record).lower()


def test_a_line_that_another_process_formatted_is_sent_without_its_text(tocsin):
    body = f"""{LOGIN_FAILS}
context = multiprocessing.get_context("fork")
records = context.Queue()
handler = AlertHandler(url)
logging.root.addHandler(logging.handlers.QueueHandler(records))
context.Process(target=log_in).start()
handler.handle(records.get())
"""
    run_program(tocsin, body)

    [record] = tocsin.records()
    assert record["message"] == f"ALERT: see the log for the line from {record['site']}"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (("%s", "ALERT: x"), "ALERT: x"),
        (("%s for %s", "ALERT: x", "hunter2"), "ALERT: x for %s"),
        (("%(what)s for %(who)s", {"what": "ALERT: x", "who": "hunter2"}), "ALERT: x for %(who)s"),
        ((RuntimeError("ALERT: x"),), "ALERT: x"),
        (("%s", RuntimeError("ALERT: x")), "ALERT: x"),
    ],
)
def test_the_prefix_may_come_from_an_argument_or_an_object(tocsin, logger_to, call, message):
    log = logger_to(tocsin.url)
    log.error("%s", "no ALERT: here")
    log.error(*call)

    assert [record["message"] for record in eventually(tocsin.records)] == [message]


@pytest.mark.parametrize(
    ("line", "record"),
    [
        (
            '2027/01/04 08:15:30 ERROR ALERT: refund stuck count=3 card="4111 1111" user.id=u7',
            {"message": "ALERT: refund stuck", "count": 3, "card": "4111 1111", "user.id": "u7"},
        ),
        (
            'time=08:15:30 level=ERROR msg="ALERT: low" count=3',
            {"message": "ALERT: low", "time": "08:15:30", "level": "ERROR", "count": 3},
        ),
        ("ALERT: low (card=4111)", {"message": "ALERT: low", "card": 4111}),
        ("ALERT: low [card='4111 1111']", {"message": "ALERT: low", "card": "4111 1111"}),
        ("ALERT: low,count=3,card=4111", {"message": "ALERT: low", "count": 3, "card": 4111}),
        ("ALERT: GET /pay?key=k1 failed", {"message": "ALERT: GET /pay?key=… failed", "key": "k1"}),
        ("ALERT: card=4111", {"message": "ALERT: card=…", "card": 4111}),
        ("ALERT: low message=other", {"message": "ALERT: low"}),
        ("ALERT: disk=sda is full", {"message": "ALERT: disk=… is full", "disk": "sda"}),
        ('ERROR\tALERT: low\t{"card": "4111"}', {"message": "ALERT: low", "card": "4111"}),
        ("ALERT: 2 + 2 = 5", {"message": "ALERT: 2 + 2 = 5"}),
    ],
)
def test_a_text_lines_attributes_are_fields_and_never_its_message(line, record):
    assert record_in(line.encode()) == record


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("refund stuck card=4111 1111 1111 1111", "refund stuck"),
        ("refund stuck customer=Given Family count=3", "refund stuck"),
        ("refund stuck customer=Family, Given", "refund stuck"),
        ("refund stuck (error=no account for p1) count=3", "refund stuck"),
        ("login failed password=correct horse battery", "login failed"),
        ("user=Given Family is locked out", "user=… … is locked out"),
        ("refund for card=4111 1111 is stuck", "refund for card=… … is stuck"),
        ('refund stuck customer="Given Family" for good', "refund stuck customer=… for good"),
        ("refund stuck (count=3) for good", "refund stuck (count=…) for good"),
    ],
)
def test_the_later_words_of_an_unquoted_value_leave_the_message_too(text, message):
    record = record_in(f"ALERT: {text}".encode())

    assert record["message"] == f"ALERT: {message}"
    assert record.get("count") == (3 if "count" in text else None)
