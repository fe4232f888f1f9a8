"""The pings that Healthchecks' users send, and pings that come early."""

import gzip
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.base.cron import next_by_cron
from app.base.redaction import Redactor
from app.domain.watches.heartbeat import Heartbeat
from app.domain.watches.pings import LONGEST_OUTPUT, Ping, PingKind, output_of
from tests.support.visitor import Visitor

MIDNIGHT = datetime(2030, 1, 8, tzinfo=UTC)


class Job:
    def __init__(self, world, **timing):
        self.world = world
        self.path = world.post("/heartbeats", {"name": "backup", **timing})["ping_path"]

    def ping(self, suffix="", body=b"", **headers):
        return self.world.send("POST", self.path + suffix, body, headers)[0]

    def firing_after(self, duration):
        self.world.advance(duration)
        self.world.sweep("heartbeats")
        return [alert["summary"] for alert in self.world.items("/alerts?state=firing")]

    @property
    def pings(self):
        return self.world.get("/heartbeats/backup/pings")["items"]


@pytest.fixture
def job(world, ops):
    world.set_clock(MIDNIGHT)
    return Job(world, period="24h", grace="10m")


def test_an_early_ping_counts_for_its_cron_time_and_for_no_other(world):
    world.set_clock(MIDNIGHT - timedelta(hours=1))
    job = Job(world, cron="0 0 * * *")
    world.set_clock(MIDNIGHT - timedelta(seconds=2))
    job.ping()
    job.ping()
    world.patch("/heartbeats/backup", {"severity": "warning"})

    assert job.firing_after("24h") == []
    assert len(job.firing_after("6m")) == 1


@pytest.mark.parametrize("started", [False, True])
def test_an_earlier_run_does_not_hide_a_missed_one(world, started):
    world.set_clock(MIDNIGHT - timedelta(minutes=4))
    job = Job(world, cron="0 0 * * *")
    if started:
        job.ping("/start")
        world.advance("3m58s")
    job.ping()

    assert len(job.firing_after("9m")) == 1


CRONS = st.sampled_from(["* * * * *", "*/5 * * * *", "0 9,10 * * 1-5", "@hourly", "@daily"])


@given(CRONS, st.integers(20, 7200), st.integers(-14, 14), st.data())
def test_a_job_that_is_on_time_is_never_late_and_is_late_once_it_stops(cron, grace, skew, data):
    heartbeat = Heartbeat(name="job", cron=cron, grace=timedelta(seconds=grace))
    counted_at = due_at = MIDNIGHT
    for _ in range(data.draw(st.integers(1, 8))):
        due_at = next_by_cron(cron, "UTC", due_at)
        for retry in range(data.draw(st.integers(1, 3))):
            now = due_at + timedelta(seconds=skew + retry)
            assert now < heartbeat.late_after(counted_at)
            counted_at = heartbeat.counted_at(now, previous=counted_at)

    assert heartbeat.late_after(counted_at) == next_by_cron(cron, "UTC", due_at) + heartbeat.grace


@given(CRONS, st.integers(0, 59))
def test_a_slow_job_is_not_taken_for_the_next_run(cron, seconds):
    heartbeat = Heartbeat(name="job", cron=cron)
    now = next_by_cron(cron, "UTC", MIDNIGHT) + timedelta(seconds=seconds)

    assert heartbeat.counted_at(now, previous=MIDNIGHT) == now


@pytest.mark.parametrize(
    ("cron", "first"),
    [
        ("@hourly", "2030-01-08T01"),
        ("@daily", "2030-01-09T00"),
        (" @Midnight", "2030-01-09T00"),
        ("@weekly", "2030-01-13T00"),
        ("@monthly", "2030-02-01T00"),
        ("@yearly", "2031-01-01T00"),
        ("@annually", "2031-01-01T00"),
    ],
)
def test_a_nickname_works_wherever_cron_does(world, cron, first):
    world.set_clock(MIDNIGHT + timedelta(minutes=30))
    named = {"name": "one", "cron": cron}
    matchers = [{"field": "host", "value": "db"}]

    heartbeat = world.post("/heartbeats", named)
    window = world.post("/windows", {**named, "for": "1m", "matchers": matchers})
    schedule = world.post("/schedules", {**named, "action": {"kind": "shell", "argv": ["true"]}})

    times = heartbeat["late_at"], window["starts_at"], schedule["next_run_at"]
    assert {time[:13] for time in times} == {first}


@pytest.mark.parametrize("cron", ["@reboot", "@every 5m", "@"])
def test_another_nickname_is_refused_with_the_list(world, cron):
    refusal = world.post("/heartbeats", {"name": "one", "cron": cron}, expect=422)

    assert "@daily" in refusal["message"]


def test_a_job_that_hangs_is_noticed_once(world, job):
    assert job.ping("/start") == 200
    assert job.firing_after("9m") == []
    job.ping("/start")
    assert job.firing_after("1m") == ["backup started at 00:00 UTC and has not finished."]
    job.ping("/start")
    job.ping("/log")
    assert len(job.firing_after("1m")) == 1

    job.ping()

    assert job.firing_after("1h") == []
    assert world.queued() == ["fired", "resolved"]


def test_runs_that_overlap_are_timed_and_watched_apart(world, job):
    first, second = str(uuid4()), str(uuid4())
    job.ping(f"/start?rid={first}")
    world.advance("1m")
    job.ping(f"/start?rid={second.upper()}")
    world.advance("30s")
    job.ping(f"/0?rid={second}")
    assert len(job.firing_after("9m")) == 1

    job.ping(f"?rid={first}")

    assert [(one["kind"], one["rid"], one["run_seconds"]) for one in job.pings] == [
        ("success", first, 630),
        ("success", second, 30),
        ("start", second, None),
        ("start", first, None),
    ]
    shown = world.get("/heartbeats/backup")
    assert (shown["last_run_seconds"], shown["running_since"]) == (630, None)
    assert job.ping("/start?rid=7") == 400


def test_many_starts_do_not_hide_the_oldest_and_only_100_pings_are_kept(world, job):
    job.ping(f"/start?rid={uuid4()}")
    world.advance("9m")
    for _ in range(105):
        job.ping(f"/start?rid={uuid4()}")

    assert len(job.firing_after("1m")) == 1
    assert world.sql("SELECT count(*) FROM heartbeat_pings") == [(100,)]
    world.delete("/heartbeats/backup")
    assert world.sql("SELECT id FROM heartbeat_pings") == []


def test_a_log_is_kept_and_is_no_sign_of_life(world, job):
    world.advance("24h")
    job.ping("/log", "half way, café".encode("latin-1"), **{"Content-Type": "a/b; charset=latin-1"})

    assert job.firing_after("10m") == ["backup is late: it has never pinged."]
    assert job.pings[0]["output"] == "half way, café"


def test_the_end_of_a_failures_output_reaches_the_channel_without_secrets(world, job, receiver):
    world.secret("DB", "correct-horse")
    body = b"copied\n" * 50_000 + b"\x1b[31mlogin correct-horse\x1b[0m refused\x00\xff\n"

    assert job.ping("/2", body) == 200

    world.deliver()
    description = receiver.accepted[0].body["alert"]["annotations"]["description"]
    assert description.endswith("copied\nlogin [redacted] refused\ufffd")
    assert len(description) <= 600
    assert "correct-horse" not in world.dump()


def test_a_failure_updates_an_open_alert_without_another_message(world, job):
    job.firing_after("25h")
    world.advance("6h")

    job.ping("/fail", b"disk full")

    [alert] = world.items("/alerts")
    assert alert["annotations"] == {"description": "disk full"}
    assert world.queued() == ["fired"]


@given(st.binary(max_size=200), st.integers(0, LONGEST_OUTPUT + 20), st.text(max_size=12))
def test_any_output_can_be_stored_and_holds_no_part_of_a_secret(noise, after, charset):
    body = noise.replace(b"Q", b"") + b"\nQQQQQQQQQQQQ" + b"." * after

    output = output_of(Ping(PingKind.LOG, body=body, charset=charset), Redactor(["QQQQQQQQQQQQ"]))

    assert len(output) <= LONGEST_OUTPUT
    assert b"\x00" not in output.encode()
    assert "Q" not in output


def test_the_page_and_the_command_line_show_runs(world, job, cli):
    job.ping("/start")
    world.advance("3m5s")
    job.ping("/1", b"<b>disk full</b>")

    page = Visitor(world).signed_in_as("viewer").get("/heartbeats/backup").text
    listed = cli("heartbeats pings backup")

    assert "3m5s" in page and "3m5s" in listed
    assert "disk full" in page and "<b>disk" not in page and "disk full" in listed


@pytest.mark.parametrize(
    ("body", "encoding", "said"),
    [
        (gzip.compress(b"disk full"), "gzip", "disk full"),
        (b"not packed", "gzip", "could not read"),
        (b"line\n" * 300_000, "identity", "only the first 1 MiB"),
    ],
    ids=["packed", "broken", "too large"],
)
def test_no_body_keeps_a_failure_from_firing(world, job, body, encoding, said):
    assert job.ping("/fail", body, **{"Content-Encoding": encoding}) == 200

    assert said in world.items("/alerts")[0]["annotations"]["description"]
