"""The pipeline as the manual describes it, one event at a time, with time in whole minutes.

It shares no code with Tocsin. There is one Alertmanager source, a channel `pager` that receives
critical alerts, and a guarded rule that sends team db's alerts to `ops`.
"""

from dataclasses import dataclass, field

WINDOW, ECHO, DAY = 5, 2, 24 * 60
COOLDOWN, CAP = 3, 3
LEVELS = ["info", "warning", "critical"]


@dataclass
class Open:
    team: str
    start: int
    level: int
    decided_at: int | None = None
    acknowledged_at: int | None = None
    highest_routed: int | None = None
    is_owed: bool = False
    notified: dict = field(default_factory=dict)


@dataclass
class Resolve:
    end: int
    received_at: int
    decided_at: int


class Model:
    def __init__(self):
        self.now = 0
        self.open = {}
        self.resolves = {}
        self.stale = {}
        self.silenced_until = {}
        self.fires = []
        self.cap_pages = []
        self.messages = []

    def firing(self, name, team, level, start):
        resolve = self.resolves.get(name)
        if resolve and start < resolve.end and self.now - resolve.received_at < ECHO:
            if name not in self.open:
                self.stale.pop(name, None)
                self.stale[name] = (team, level, start)
            return "stale"
        self.stale.pop(name, None)
        if name in self.open and start - self.open[name].start > WINDOW:
            waiting = dict.fromkeys(self.open.pop(name).notified, -1)
            self.open[name] = Open(team, start, level, notified=waiting)
        alert = self.open.setdefault(name, Open(team, start, level))
        is_recent = alert.decided_at is not None and self.now - alert.decided_at < WINDOW
        if is_recent and level <= alert.level:
            return "silenced" if self.is_silenced(name) else "duplicate"
        if level > alert.level:
            alert.acknowledged_at = None
        alert.level = level
        alert.notified = {channel: min(sent, level) for channel, sent in alert.notified.items()}
        if self.is_silenced(name):
            alert.decided_at, alert.is_owed = None, True
            return "silenced"
        alert.decided_at = self.now
        return self.decide(name)

    def resolved(self, name, end):
        last = self.resolves.get(name)
        if name in self.stale and end < self.stale[name][2]:
            return "stale"
        self.stale.pop(name, None)
        if name in self.open:
            if end < self.open[name].start:
                return "stale"
            self.resolves[name] = Resolve(end, self.now, self.now)
            return "notified" if self.end(name) else "recorded"
        if self.is_silenced(name):
            return "silenced"
        if last and self.now - last.decided_at < WINDOW:
            return "duplicate"
        if last and end <= last.end:
            last.decided_at = self.now
        else:
            self.resolves[name] = Resolve(end, self.now, self.now)
        return "recorded"

    def review(self):
        for name, alert in list(self.open.items()):
            if alert.is_owed and not self.is_silenced(name):
                sent_before = len(self.messages)
                self.decide(name)
                if not alert.is_owed or len(self.messages) > sent_before:
                    alert.decided_at = self.now
        for name in list(self.stale):
            if self.now - self.resolves[name].received_at >= ECHO:
                self.firing(name, *self.stale[name])

    def decide(self, name):
        alert = self.open[name]
        alert.is_owed = False
        if self.is_acknowledged(name):
            return "recorded"
        refusal = None
        channels = ["pager"] if LEVELS[alert.level] == "critical" else []
        if alert.team == "db" and alert.notified.get("ops", -1) < alert.level:
            refusal = self.guardrails(alert)
            alert.is_owed = refusal is not None
            channels += [] if refusal else ["ops"]
        due = [channel for channel in channels if alert.notified.get(channel, -1) < alert.level]
        for channel in due:
            alert.notified[channel] = alert.level
            self.messages.append((name, "fired", channel))
        return refusal or ("notified" if due else "recorded")

    def guardrails(self, alert):
        fires = [at for at, level in self.fires if level >= alert.level]
        is_rise = alert.highest_routed is not None and alert.level > alert.highest_routed
        if fires and self.now - fires[-1] < COOLDOWN and not is_rise:
            return "cooldown"
        if sum(self.now - fire < DAY for fire, _ in self.fires) >= CAP:
            if not self.cap_pages or self.now - self.cap_pages[-1] >= DAY:
                self.cap_pages.append(self.now)
                self.messages.append(("DailyCapReached", "fired", "pager"))
            return "capped"
        self.fires.append((self.now, alert.level))
        alert.highest_routed = max(alert.level, alert.highest_routed or 0)
        return None

    def end(self, name):
        notified = self.open.pop(name).notified
        self.messages += [(name, "resolved", channel) for channel in notified]
        return notified

    def is_silenced(self, name):
        return self.now < self.silenced_until.get(name, 0)

    def is_acknowledged(self, name):
        at = self.open[name].acknowledged_at
        return at is not None and self.now - at < DAY
