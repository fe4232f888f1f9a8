"""Random senders, people and busy workers. A plain model, kept apart, judges every start."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from random import Random

import pytest

from app.base.durations import parse_duration
from app.jobs.leasing import claim_job, finish_job
from app.jobs.running.execution import Findings
from tests.support.actions import shell

HOSTS = "abcd"
TTL = timedelta(minutes=10)
HOUR, DAY = timedelta(hours=1), timedelta(hours=24)
STEPS = 400


@dataclass
class OpenAlert:
    id: int
    is_acknowledged: bool = False


class Run:
    def __init__(self, world, luck, limit):
        self.world, self.luck, self.limit = world, luck, limit
        world.restart(jobs_per_hour=limit)
        self.hook = world.source()
        cause, effect = "event.name == 'NodeDown'", "event.name != 'NodeDown'"
        inhibition = {"name": "node", "while_firing": cause, "inhibit": effect, "equal": ["host"]}
        world.post("/inhibitions", inhibition)
        self.rules = {
            name: world.job_rule(
                shell("fix", name),
                name,
                f"event.name == '{name}' && event.host != 'none'",
                cooldown="2m",
                daily_cap=40,
                require_approval=name == "Gated",
                approval_ttl="10m",
            )
            for name in ("Free", "Other", "Gated")
        }
        self.alerts: dict[tuple[str, str], OpenAlert] = {}
        self.silenced_until: dict[str, datetime] = {}
        self.paused_until = world.now
        self.approved_until: dict[int, datetime] = {}
        self.starts: list[tuple[str, datetime]] = []
        self.running = []

    def step(self):
        moves = {
            self.fire: 12, self.work: 6, self.wait: 8, self.approve: 4, self.end: 3,
            self.edit: 4, self.inhibit: 2, self.silence: 1, self.pause: 1, self.respond: 1,
        }  # fmt: skip
        self.luck.choices(list(moves), list(moves.values()))[0]()

    def fire(self, name=None):
        key = name or self.luck.choice(list(self.rules)), self.luck.choice(HOSTS)
        self.alerts.setdefault(key, OpenAlert(self.hook.fire(key[0], host=key[1])["alert_id"]))

    def end(self, key=None):
        if self.alerts:
            name, host = key = key or self.luck.choice(list(self.alerts))
            alert = self.alerts.pop(key)
            if self.luck.random() < 0.7:
                self.hook.resolve(name, host=host)
            else:
                self.world.post(f"/alerts/{alert.id}/close")

    def inhibit(self):
        causes = [key for key in self.alerts if key[0] == "NodeDown"]
        self.end(causes[0]) if causes else self.fire("NodeDown")

    def respond(self):
        if fresh := [alert for alert in self.alerts.values() if not alert.is_acknowledged]:
            alert = self.luck.choice(fresh)
            self.world.post(f"/alerts/{alert.id}/acknowledge")
            alert.is_acknowledged = True
        for job in self.world.items("/jobs?state=succeeded")[-1:]:
            headers = {"Authorization": f"Bearer {self.world.token}"}
            status, _ = self.world.send("POST", f"/api/v1/jobs/{job['id']}/rerun", b"", headers)
            assert status in (201, 409)

    def edit(self):
        # Mostly a rule whose job is waiting, since that is when an edit can be missed.
        waiting = [job["rule"] for job in self.world.items("/jobs?state=queued")]
        luck, name = self.luck, self.luck.choice([*waiting, *waiting, *self.rules])
        changes = [
            {"action": shell("fix", name, luck.randint(1, 2))},
            {"require_approval": luck.random() < 0.5},
            {"enabled": luck.random() < 0.5},
            {"cooldown": luck.choice(["0s", "2m", "10m"])},
            *({"daily_cap": cap} for cap in (1, 40, 40)),
            *({"when": f"event.name == '{name}' && event.host != '{host}'"} for host in HOSTS),
        ]
        self.rules[name] = self.world.patch(
            f"/rules/{name}", {"enabled": True, **luck.choice(changes)}
        )

    def silence(self):
        host = self.luck.choice(HOSTS)
        self.world.silence("12m", host=host)
        self.silenced_until[host] = self.world.at("12m")

    def pause(self):
        if self.world.now < self.paused_until:
            self.world.delete("/pause")
            self.paused_until = self.world.now
        else:
            self.world.post("/pause", {"for": "6m"})
            self.paused_until = self.world.at("6m")

    def approve(self):
        for approval in self.world.items("/approvals?state=pending"):
            if approval["actions"]["approve"]["allowed"]:
                self.world.post(f"/approvals/{approval['id']}/approve")
                opened = datetime.fromisoformat(approval["created_at"])
                self.approved_until[approval["id"]] = max(opened + TTL, self.world.now + TTL / 10)

    def wait(self):
        self.finish()
        self.world.advance(self.luck.choice(["10s", "1m", "2m", "7m"]))
        # The gate must hold by itself, however late the sweeps are.
        if self.luck.random() < 0.4:
            self.world.sweep("review")
        if self.luck.random() < 0.2:
            self.world.sweep("jobs")

    def finish(self):
        while self.running:
            job = self.running.pop()
            self.world.runtime.run(partial(finish_job, job=job, findings=Findings(), ending=None))

    def work(self):
        while job := self.world.runtime.run(claim_job):
            assert [name for name, holds in self.conditions(job).items() if not holds] == []
            self.running.append(job)
            if job.person is None:
                self.starts.append((job.rule, self.world.now))
            if self.luck.random() < 0.7:
                self.finish()

    def conditions(self, job):
        now, name, host = self.world.now, job.event["name"], job.event["host"]
        alert, rule = self.alerts.get((name, host)), self.rules[job.rule]
        is_open = alert is not None and alert.id == job.alert_id
        is_approved = now < self.approved_until.get(job.id, now)
        for_everyone = {
            "approved in time": is_approved or not job.is_gated,
            "alone with its key": all(other.key != job.key for other in self.running),
            "enabled": rule["enabled"],
            "the same command": rule["action"] == job.action,
            "still matches": f"!= '{host}'" not in rule["when"],
            "approved if its rule asks": is_approved or not rule["require_approval"],
            "not silenced": now >= self.silenced_until.get(host, now),
            "not inhibited": ("NodeDown", host) not in self.alerts,
        }
        if job.person is not None:
            return {**for_everyone, "its alert is open": is_open or job.alert_key is None}

        def started_within(period, only=None):
            return sum(now - at < period for one, at in self.starts if only in (None, one))

        return {
            **for_everyone,
            "its alert is open": is_open,
            "not acknowledged": is_approved or not (alert and alert.is_acknowledged),
            "not paused": now >= self.paused_until,
            "cooled down": not started_within(parse_duration(rule["cooldown"]), job.rule),
            "under its cap": started_within(DAY, job.rule) < rule["daily_cap"],
            "under the limit": started_within(HOUR) < self.limit,
        }


@pytest.mark.parametrize(("seed", "limit"), [(0, 8), (1, 3), (2, 60), (3, 60), (4, 60)])
def test_no_job_starts_while_a_condition_does_not_hold(world, pager, seed, limit):
    world.set_clock(world.now.replace(minute=0, second=0))
    run = Run(world, Random(seed), limit)

    for _ in range(STEPS):
        run.step()

    jobs = world.items("/jobs")
    refused = Counter(one["condition"] for job in jobs for one in job["refusals"])
    assert len(run.starts) > 3 and len(refused) >= 2
    assert all(job["error"] for job in jobs if job["state"] == "cancelled")
