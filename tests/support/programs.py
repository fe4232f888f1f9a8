"""The real programs that tests and benchmarks run. None is installed on the system itself.

`python -m tests.support.programs` fetches them all.
"""

import fcntl
import getpass
import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from tocsin.local.programs import POSTGRESQL, VALKEY, cache_folder, installed

OLDEST_POSTGRESQL = "postgresql=15"
OLDEST_REDIS = "redis-server=6.2"
OPENTOFU = "opentofu=1.11"
NTFY = "ntfy=2"
HELM = "kubernetes-helm=4"
KUBECTL = "kubernetes-client=1.34"
JQ = "jq=1"
KUBERNETES = ("kubernetes-server=1.34", "etcd")
DEBIAN_13 = "trixie"


def debian_program(package, name=None, release=None):
    """A program in Debian's package, which is unpacked without root or services."""
    return next(_unpacked(package, release=release).glob(f"**/bin/{name or package}"))


def alertmanager_openapi():
    """Alertmanager's own OpenAPI document, as its source embeds it."""
    files = _unpacked("golang-github-prometheus-alertmanager-dev", release=DEBIAN_13)
    source = next(files.glob("**/api/v2/restapi/embedded_spec.go")).read_text()
    return json.loads(source.split("`")[1])


def debian_files(*packages):
    """Their files, with any libraries that the system lacks, and the environment to find those."""
    files = _unpacked(*packages, with_libraries=True)
    libraries = sorted({str(library.parent) for library in files.glob("**/lib*.so*")})
    return files, {**os.environ, "LD_LIBRARY_PATH": ":".join(libraries)}


def chromium():
    """Debian's Chromium, and the environment that it needs."""
    files, environment = debian_files("chromium", "chromium-common", "fonts-dejavu-core")
    fonts = files / "fonts.conf"
    fonts.write_text(f"<fontconfig><dir>{files}/usr/share/fonts</dir></fontconfig>")
    return files / "usr/lib/chromium/chromium", {**environment, "FONTCONFIG_FILE": str(fonts)}


def _unpacked(*packages, with_libraries=False, release=None):
    """By default, from the system's own release."""
    folder = cache_folder() / (f"debian-{release}" if release else "debian")
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / packages[0]).exists():
            _unpack(packages, folder / packages[0], with_libraries, release)
    return folder / packages[0]


def _unpack(packages, destination, with_libraries, release):
    if not shutil.which("apt-get"):
        raise SystemExit(f"The tests run Debian's {packages[0]}, so they need Debian or Ubuntu.")
    print(f"Unpacking {packages[0]} in {destination}", flush=True)
    with tempfile.TemporaryDirectory(dir=destination.parent) as name:
        scratch = Path(name)
        scratch.chmod(0o755)
        (scratch / "lists" / "partial").mkdir(parents=True)
        apt = ["apt-get", "-qq", f"-oDir::State::Lists={scratch}/lists", f"-oDir::Cache={scratch}"]
        # Otherwise root's apt warns that its helper account cannot write here.
        apt.append(f"-oAPT::Sandbox::User={getpass.getuser()}")
        if release:
            (scratch / "sources.list").write_text(_source_of(release))
            apt += [f"-oDir::Etc::SourceList={scratch}/sources.list", "-oDir::Etc::SourceParts=-"]
            # Otherwise an installed version could be preferred.
            apt.append("-oDir::State::Status=/dev/null")
        subprocess.run([*apt, "update"], check=True)
        wanted = {*packages, *(_missing_libraries(apt, packages) if with_libraries else ())}
        subprocess.run([*apt, "download", *wanted], check=True, cwd=scratch)
        for archive in scratch.glob("*.deb"):
            subprocess.run(["dpkg-deb", "--extract", archive, scratch / "files"], check=True)
        for program in scratch.glob("files/usr/bin/prometheus*"):
            _relocate(program)
        (scratch / "files").rename(destination)


def _source_of(release):
    """Another release, on the mirror that this system uses."""
    listed = ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)"]
    mirrors = subprocess.check_output(listed, text=True).split()
    mirror = next((one for one in mirrors if one.endswith("/debian/")), None)
    if mirror is None:
        raise SystemExit(f"The tests run a program of Debian {release}, so apt needs its mirror.")
    return f"deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] {mirror} {release} main"


def _missing_libraries(apt, packages):
    simulated = [*apt, "install", "--simulate", "--no-install-recommends", *packages]
    plan = subprocess.check_output(simulated, text=True)
    # One with a version in brackets would be an upgrade, so the system has it.
    return re.findall(r"^Inst (\S*lib\S*) \(", plan, re.MULTILINE)


def _relocate(program):
    """Debian compiles in the path of its templates. This one works from the program's folder."""
    content = program.read_bytes()
    program.write_bytes(content.replace(b"/usr/share/prometheus/", b"./../share/prometheus/"))


if __name__ == "__main__":
    from tests.support.image import dependency_layer
    from tests.support.postfix import postfix_files

    for conda_package in (POSTGRESQL, VALKEY, OLDEST_POSTGRESQL, OLDEST_REDIS, OPENTOFU, HELM):
        installed(conda_package)
    installed(NTFY)
    installed(KUBECTL)
    installed(JQ)
    installed(*KUBERNETES)
    for debian_package in ("prometheus-alertmanager", "prometheus"):
        debian_program(debian_package)
    debian_program("prometheus-alertmanager", release=DEBIAN_13)
    alertmanager_openapi()
    debian_program("iputils-ping", "ping")
    debian_program("bubblewrap", "bwrap")
    debian_program("tini")
    debian_files("tinyproxy-bin")
    postfix_files()
    debian_files("libnss-wrapper", "openssh-server", "openssh-client")
    chromium()
    dependency_layer()
