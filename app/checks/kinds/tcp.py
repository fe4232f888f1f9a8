"""Does a port accept a connection?"""

import socket
from collections.abc import Sequence
from contextlib import suppress

from app.checks.model import DOWN, UP, Answer, Check, CheckSchema
from app.egress.policy import Address, Destination, Refused, destination_of
from app.fields import Choice


class TcpCheck(Check):
    @staticmethod
    def destination_of(target: str) -> Destination:
        if not target.rpartition(":")[2].isdigit() or set(target) & set("/@?#"):
            raise Refused("Write host:port, such as db.lan:5432 or [fd00::1]:22.")
        return destination_of(f"https://{target}")

    def probe(self, destination: Destination, addresses: Sequence[Address]) -> Answer:
        for address in addresses:
            family = socket.AF_INET6 if address.version == 6 else socket.AF_INET
            with socket.socket(family) as connection, suppress(OSError):
                connection.settimeout(self.timeout.total_seconds() / len(addresses))
                connection.connect((str(address), destination.port))
                return Answer(UP, "connected", address)
        return Answer(DOWN, "connection failed", addresses[0])


class TcpCheckSchema(CheckSchema):
    model = TcpCheck
    kind = Choice(["tcp"], required=True)
