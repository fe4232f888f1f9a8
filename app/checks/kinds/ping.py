"""Does a host answer one ping?"""

import math
import os
import re
import subprocess
from collections.abc import Sequence

from app.checks.model import DOWN, UNKNOWN, UP, Answer, Check, CheckSchema
from app.egress.policy import Address, Destination, Refused
from app.fields import Choice

_NO_REPLY = 1


class PingCheck(Check):
    @staticmethod
    def destination_of(target: str) -> Destination:
        if not re.fullmatch(
            r"[A-Za-z0-9][A-Za-z0-9_.-]*|[0-9A-Fa-f.]*(:[0-9A-Fa-f.]*){2,}", target
        ):
            raise Refused("Write a host's name or address, without a port.")
        return Destination(target, 0, is_encrypted=False)

    def probe(self, destination: Destination, addresses: Sequence[Address]) -> Answer:
        seconds = math.ceil(self.timeout.total_seconds())
        try:
            status = subprocess.run(
                ["ping", "-c1", f"-W{seconds}", str(addresses[0])],
                env={"PATH": os.environ.get("PATH", os.defpath)},
                capture_output=True,
                timeout=seconds + 2,
            ).returncode
        except FileNotFoundError:
            return Answer(UNKNOWN, "ping is not installed on the worker")
        except subprocess.TimeoutExpired:
            status = _NO_REPLY
        if status == 0:
            return Answer(UP, "replied", addresses[0])
        if status == _NO_REPLY:
            return Answer(DOWN, "no reply", addresses[0])
        return Answer(UNKNOWN, "ping could not run: the worker has no permission, or no route")


class PingCheckSchema(CheckSchema):
    model = PingCheck
    kind = Choice(["ping"], required=True)
