import os
import subprocess
import sys

import pytest

from tests.support.waiting import eventually
from tocsin.local.child import Child


class Role:
    """A real process of Tocsin's."""

    def __init__(self, words, environment, log):
        self._log = log
        self.child = Child(words, [sys.executable, "-m", "tocsin", *words.split()], environment)
        with log.open("w") as output:
            self.child.start(output=output.fileno())

    @property
    def log(self):
        return self._log.read_text()

    def wait_until(self, condition):
        def holds():
            assert self.child.is_running, self.log
            return condition()

        return eventually(holds, 120)

    def exit_code(self):
        try:
            return self.child.process.wait(60)
        except subprocess.TimeoutExpired:
            pytest.fail(f"It is still running.\n{self.log}")


@pytest.fixture
def start_role(world, tmp_path):
    """Starts a role on the world's database and the given Redis."""
    roles = []

    def start(words, redis_url, **more):
        settings = {**world.settings, "redis_url": redis_url, **more}
        environment = {
            "PATH": os.environ["PATH"],
            "TMPDIR": str(tmp_path),
            "FLOWER_BASIC_AUTH": "admin:password",
            **{f"TOCSIN_{name.upper()}": str(value) for name, value in settings.items()},
        }
        roles.append(Role(words, environment, tmp_path / f"role-{len(roles)}.log"))
        return roles[-1]

    yield start
    for role in roles:
        role.child.kill()
