"""The certificate authorities that outbound TLS trusts: the system's, plus the operator's."""

import ssl
import tempfile
from pathlib import Path

import certifi


class TrustStore:
    """libcurl takes one file, which replaces its own store, so the two are joined."""

    def __init__(self, private_bundle: Path | None) -> None:
        system_bundle = Path(ssl.get_default_verify_paths().cafile or certifi.where())
        # A file without a name, so that even kill -9 leaves nothing behind.
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        for bundle in filter(None, (system_bundle, private_bundle)):
            self._file.write(bundle.read_text("utf-8-sig", "replace").encode() + b"\n")
        self._file.flush()

    @property
    def path(self) -> str:
        return f"/dev/fd/{self._file.fileno()}"
