"""Whether time and memory grow faster than the work: each feature at one size and ten times it."""

import re
import tempfile
import time
from pathlib import Path

import trustme

from app.base.logs import configure_logging
from benchmarks.features import FEATURES
from benchmarks.report import print_table
from tests.support.receiver import Receiver
from tests.support.servers import running_postgres
from tests.support.world import World, prepare_template
from tocsin.local.helper import in_helper_process

SMALL, LARGE = 2000, 20_000


def print_growth(folder, features=FEATURES):
    with running_postgres(under=folder.parent) as postgres:
        template, rows = prepare_template(postgres), []
        for name in features:
            urls = [postgres.url_of(postgres.new_database(template)) for _ in range(2)]
            small, _ = in_helper_process(_measure, name, SMALL, urls[0])
            large, mebibytes = in_helper_process(_measure, name, LARGE, urls[1])
            rows.append([name, small, large, large / small, mebibytes])
    print_table(["Feature", "Small, ms", "Ten times, ms", "Ratio", "Its memory, MiB"], rows)


def _measure(name, size, database_url):
    configure_logging("error")
    with tempfile.TemporaryDirectory() as scratch:
        folder, authority = Path(scratch), trustme.CA()
        authority.cert_pem.write_to_path(folder / "ca.pem")
        (folder / "secrets").mkdir()
        files = {"secrets_dir": folder / "secrets", "ca_bundle": folder / "ca.pem"}
        world = World(database_url=database_url, egress_allow="127.0.0.1", **files)
        work = FEATURES[name](world, Receiver(authority).start(), size)
        # Makes the kernel forget the peak so far.
        Path("/proc/self/clear_refs").write_text("5")
        before, began = _peak_mebibytes(), time.perf_counter()
        work()
        return 1000 * (time.perf_counter() - began), round(_peak_mebibytes() - before)


def _peak_mebibytes():
    return int(re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024
