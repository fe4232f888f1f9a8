"""The certificate authorities that outbound TLS trusts: the system's, plus the operator's."""

import ssl
import tempfile
from pathlib import Path

import certifi


def trusted_certificates(private_bundle: Path | None) -> bytes:
    """libcurl takes one file, which replaces its own store, so the two are joined."""
    system_bundle = Path(ssl.get_default_verify_paths().cafile or certifi.where())
    bundles = filter(None, (system_bundle, private_bundle))
    return b"\n".join(bundle.read_text("utf-8-sig", "replace").encode() for bundle in bundles)


class TrustStore:
    def __init__(self, private_bundle: Path | None) -> None:
        # A file without a name, so that even kill -9 leaves nothing behind.
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._file.write(trusted_certificates(private_bundle))
        self._file.flush()

    @property
    def path(self) -> str:
        return f"/dev/fd/{self._file.fileno()}"
