"""Monitors of certificate expiry, the last verified restore, and disk space."""

import shutil
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Annotated

import msgspec
from cryptography import x509

from app.base.settings import Settings
from app.domain.events.severity import CRITICAL
from app.domain.watches.monitor import Monitor, Observation, Reading, not_configured, unavailable

DAY = timedelta(days=1)
MEBIBYTE = 1024 * 1024


@dataclass(frozen=True)
class Files:
    """The worker's files, read outside any transaction."""

    settings: Settings
    now: datetime
    # When the certificate of each HTTPS check's target expires.
    probed_expiries: dict[str, datetime]
    # When `tocsin drill` last passed.
    drilled_at: datetime | None


class DrillRecord(msgspec.Struct):
    verified_at: Annotated[datetime, msgspec.Meta(tz=True)]


def expiring_certificates(facts: Files) -> Reading:
    expiries, unreadable = dict(facts.probed_expiries), set()
    for path in facts.settings.certificate_files:
        try:
            chain = x509.load_pem_x509_certificates(Path(path).read_bytes())
            expiries[path] = min(certificate.not_valid_after_utc for certificate in chain)
        except (OSError, ValueError):
            unreadable.add(path)
    detail = (
        f"Cannot read a PEM certificate in {', '.join(sorted(unreadable))}." if unreadable else ""
    )
    if not expiries and unreadable:
        return unavailable(detail)
    if not expiries:
        return not_configured("Add an https check, or set TOCSIN_CERTIFICATE_FILES.")
    observations = [
        Observation(
            subject,
            round((expiry - facts.now) / DAY, 2),
            f"The certificate of {subject} is valid until {expiry:%Y-%m-%d %H:%M} UTC.",
        )
        for subject, expiry in expiries.items()
    ]
    return Reading(observations, detail=detail, unknown=frozenset(unreadable))


def last_restore(facts: Files) -> Reading:
    times = [facts.drilled_at] if facts.drilled_at else []
    if (path := facts.settings.restore_record) is not None:
        try:
            record = msgspec.json.decode(path.read_text("utf-8-sig"), type=DrillRecord)
        except (OSError, ValueError, msgspec.DecodeError) as error:
            return unavailable(f"Cannot read the drill's record: {error}")
        times.append(record.verified_at)
    if not times:
        return not_configured("Run `tocsin drill`, or set TOCSIN_RESTORE_RECORD.")
    summary = f"A restore of Tocsin's database was last verified on {max(times):%Y-%m-%d}."
    return Reading([Observation("database", round((facts.now - max(times)) / DAY, 2), summary)])


def free_space(facts: Files) -> Reading:
    if (folder := facts.settings.data_dir) is None:
        return not_configured("It watches the data folder of `tocsin up`, or TOCSIN_DATA_DIR.")
    try:
        free = shutil.disk_usage(folder).free // MEBIBYTE
    except OSError as error:
        return unavailable(f"Cannot read the free space of {folder}: {error.strerror}.")
    summary = f"The disk that holds {folder} has {free:,} MiB free."
    return Reading([Observation("data folder", free, summary)])


MONITORS = [
    Monitor(
        "certificate-expiry",
        "A certificate of an https check, or in a listed file, expires soon.",
        expiring_certificates,
        "days left",
        threshold=14,
        comparison="<=",
    ),
    Monitor(
        "restore-unverified",
        "No restore of Tocsin's database has been verified lately.",
        last_restore,
        "days",
        threshold=35,
    ),
    Monitor(
        "disk-space-low",
        "The disk that holds the data folder is nearly full.",
        free_space,
        "MiB free",
        # PostgreSQL's write-ahead log alone may grow by this much.
        threshold=1024,
        comparison="<=",
        duration=timedelta(minutes=1),
        severity=CRITICAL,
    ),
]
