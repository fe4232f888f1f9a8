"""An Alertmanager configuration, imported into a `world` and put to work."""

import re
from pathlib import Path

from tests.support.client import Hook
from tests.support.command_line import write


class Moved:
    def __init__(self, cli, world, receiver):
        self.cli, self.world, self.receiver = cli, world, receiver

    def load(self, text):
        """Each URL in it then leads to the test's receiver. Returns the import's summary."""
        write("am.yml", re.sub(r"https?://[\w.:-]+(?=/)", self.receiver.url, text))
        result = self.cli.run("config import-alertmanager am.yml --secrets-dir secrets")
        # Pushover's address cannot be set in Alertmanager.
        config = result.stdout.replace("https://api.pushover.net", self.receiver.url)
        Path("tocsin.yaml").write_text(config)
        self.cli("config apply tocsin.yaml")
        return result.stderr

    def fire(self, *label_sets, lasts="1d"):
        ends_at = self.world.at(lasts).isoformat()
        return self.post([{"labels": labels, "endsAt": ends_at} for labels in label_sets])

    def post(self, alerts):
        return Hook(self.world, self.world.get("/sources/prometheus")).outcomes(alerts)

    def wait(self, duration):
        self.world.deliver()
        self.world.advance(duration)
        for sweep in ("expiry", "review", "escalation", "outbox"):
            self.world.sweep(sweep)
        self.world.deliver()
