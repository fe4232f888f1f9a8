"""An Ansible callback that writes each host's counts as JSON.

Ansible's own Python loads this file, so it imports nothing of Tocsin's.
"""

# Ansible ships no types.
# mypy: disallow-subclassing-any=False

import json
import os
from collections import Counter
from pathlib import Path
from typing import Any

from ansible.plugins.callback import CallbackBase


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "tocsin_recap"
    CALLBACK_NEEDS_ENABLED = False

    def __init__(self) -> None:
        super().__init__()
        # Ansible's recap does not count unreachable hosts under `ignore_unreachable`.
        self._unreachable: Counter[str] = Counter()

    def v2_runner_on_unreachable(self, result: Any) -> None:
        self._unreachable[result._host.get_name()] += 1

    def v2_playbook_on_stats(self, stats: Any) -> None:
        hosts = {
            host: {**stats.summarize(host), "unreachable": self._unreachable[host]}
            for host in sorted(stats.processed)
        }
        Path(os.environ["TOCSIN_RECAP"]).write_text(json.dumps(hosts))
