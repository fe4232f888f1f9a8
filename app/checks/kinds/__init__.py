"""One module for each kind of probe."""

from app.checks.kinds.http import HttpCheckSchema
from app.checks.kinds.ping import PingCheckSchema
from app.checks.kinds.tcp import TcpCheckSchema
from app.fields import ModelSchema

CHECK_KINDS: dict[str, type[ModelSchema]] = {
    "tcp": TcpCheckSchema,
    "ping": PingCheckSchema,
    "http": HttpCheckSchema,
}
