"""The configuration and the traffic of a campaign. It notes what Tocsin promised to each sender."""

import itertools
import time
from collections import deque
from datetime import UTC, datetime

from tests.support.actions import script, shell
from tests.support.bodies import alert, group

BATCH = 10
# Of the alerts, one in this many has each role.
ONE_IN = {"gated": 100, "mended": 50, "limited": 25, "routed": 5, "held": 37}
HOLD_SECONDS = 3


def role_of(number):
    """Those with a guarded rule never resolve, so they go on asking for its budget."""
    return next((role for role, period in ONE_IN.items() if number % period == 0), "plain")


class Scenario:
    def __init__(self, tocsin, receiver, folder, alerts):
        self.tocsin = tocsin
        self.runs = folder / "runs"
        self.runs.touch()
        # Each cap is reached about halfway through.
        self.caps = dict.fromkeys(("gated", "mended", "limited"), alerts // 200)
        # By event id, the alert's number. Only what was answered with 200 is here.
        self.receipts = {}
        self.fired, self.resolved, self.approved = set(), set(), set()
        self._receiver = receiver
        self._started = datetime.now(UTC)
        self._numbers = itertools.count()
        self._recent = deque(maxlen=4)
        tocsin.post("/config/apply", {"config": self._configuration()})
        self.hook_path = tocsin.get("/sources/prod")["hook_path"]

    def next_post(self):
        """New alerts, with repeats and resolves of earlier ones. A number stands for each."""
        new = list(itertools.islice(self._numbers, BATCH))
        self._recent.append(new)
        earlier = self._recent[0] if len(self._recent) == self._recent.maxlen else []
        ending = [n for n in earlier if n % 2 and role_of(n) not in self.caps]
        firing = new + [n for n in earlier if n % 4 == 0]
        body = group(*map(self._firing, firing), *map(self._ended, ending))
        return body, firing, ending

    def note_accepted(self, answer, firing, ending):
        ids = [receipt["id"] for receipt in answer["events"]]
        self.receipts.update(zip(ids, firing + ending, strict=True))
        self.fired.update(firing)
        self.resolved.update(ending)

    def decide_approvals(self):
        for approval in self.tocsin.items("/approvals?state=pending"):
            verb = "approve" if approval["id"] % 3 else "reject"
            if verb == "approve":
                # First, since the answer may be lost after the commit.
                self.approved.add(approval["id"])
            self.tocsin.post(f"/approvals/{approval['id']}/{verb}")

    def change_configuration(self, chance):
        """Rules are saved anew, a channel and a silence come and go, and a channel is paused."""
        changed = self._configuration()
        for rule in changed["rules"]:
            rule["priority"] = chance.randrange(1, 1000)
        if chance.random() < 0.5:
            changed["channels"].append(self._channel("spare", min_severity="critical"))
        self.tocsin.post("/config/apply", {"config": changed, "prune": True})
        self.tocsin.silence("5s", name="Absent")
        self._turn_brief(on=False)
        time.sleep(0.5)
        self._turn_brief(on=True)

    def undo_late_changes(self):
        """A paused API carries out its requests when it wakes, after those that followed them."""
        if not self.tocsin.get("/channels/brief")["enabled"]:
            self._turn_brief(on=True)

    def _turn_brief(self, on):
        changed = self._configuration()
        [brief] = (channel for channel in changed["channels"] if channel["name"] == "brief")
        brief["enabled"] = on
        self.tocsin.post("/config/apply", {"config": changed})

    def _firing(self, number):
        labels = {"number": str(number), "role": role_of(number)}
        return alert(f"Name{number % 7}", starts=self._started, **labels)

    def _ended(self, number):
        return {
            **self._firing(number),
            "status": "resolved",
            "endsAt": datetime.now(UTC).isoformat(),
        }

    def _channel(self, name, **more):
        url = f"{self._receiver.url}/{name}"
        return {"name": name, "kind": "webhook", "url": url, "timeout": "5s", **more}

    def _configuration(self):
        def rule(role, action, **more):
            when = f"event.source == 'prod' && event.labels.role == '{role}'"
            budget = {"cooldown": "0", "daily_cap": self.caps[role]} if role in self.caps else {}
            return {"name": role, "when": when, "action": action, **budget, **more}

        def job(role):
            return script(f"echo {role} $TOCSIN_JOB_ID >> {self.runs}; sleep 0.2")

        def step(name, then, **more):
            command = f'echo step {name}-"$0" >> {self.runs}; {then}'
            return {"name": name, **shell("sh", "-c", command, "{{ number }}"), **more}

        runbook = {
            "name": "mend",
            "params": {"number": {"from": "labels.number", "pattern": "[0-9]+"}},
            # One run in three fails.
            "steps": [step("look", "echo seen", attach=True), step("fix", "[ $(($0 % 3)) != 0 ]")],
        }
        holding = {"hold_pages": True, "hold_for": f"{HOLD_SECONDS}s"}
        once_each = {"cooldown": "24h", "daily_cap": 1_000_000}
        flapping = {"targets": [f"{self._receiver.url}/flapping"], "interval": "1s", "threshold": 1}
        grouping = {"group_by": ["name"], "group_wait": "1s", "group_interval": "2s"}
        never_ends = f"event.source == 'prod' && event.labels.role in {list(self.caps)}"
        return {
            "sources": [{"name": "prod", "kind": "alertmanager"}],
            "channels": [
                self._channel("all", approvals=True),
                self._channel("grouped", **grouping),
                self._channel("routed", min_severity=None),
                self._channel("limited", min_severity=None),
                self._channel("phone", min_severity=None),
                self._channel("brief", when=never_ends, retry={"window": "1s"}),
            ],
            "people": [{"name": "p1", "contacts": [{"channel": "phone", "to": "p1"}]}],
            "runbooks": [runbook],
            "rules": [
                rule("held", {"kind": "runbook", "runbook": "mend"}, **holding, **once_each),
                rule("held", {"kind": "notify", "people": ["p1"]}, name="page"),
                rule("routed", {"kind": "notify", "channels": ["routed"]}),
                rule("limited", {"kind": "notify", "channels": ["limited"]}),
                rule("mended", job("mended")),
                rule("gated", job("gated"), require_approval=True),
            ],
            "checks": [{"name": "flapping", "kind": "http", **flapping}],
        }
