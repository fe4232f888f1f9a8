"""The image without a container engine: the Dockerfile's own build steps, run under bubblewrap.

The host lends its /usr in place of the base image and its Debian packages, and conda-forge lends
the base image's version of Python.
"""

import hashlib
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import psutil

from tests.support.chart import Pod
from tests.support.programs import OPENTOFU, debian_program
from tocsin.local.programs import cache_folder, installed

ROOT = Path(__file__).parents[2]
PREFIX = "/opt/tocsin"

_BUILD_STAGE, _FINAL_STAGE = (
    (ROOT / "Dockerfile").read_text().replace("\\\n", "").split("\nFROM ", 1)
)


def _instructions(name, stage):
    return re.findall(rf"^{name} (.*)$", stage, re.MULTILINE)


def _python_folder():
    return installed(re.search(r"FROM (python:[\d.]+)", _BUILD_STAGE)[1].replace(":", "="))


def _run_steps(steps, prefix, source):
    installed(OPENTOFU)
    sandbox = [
        *(debian_program("bubblewrap", "bwrap"), "--dev-bind", "/", "/", "--tmpfs", "/opt"),
        # Only so that /opt/tocsin can be made: the rest of /opt stays as it is.
        *(word for path in Path("/opt").glob("*") for word in ("--ro-bind", path, path)),
        *("--bind", prefix, PREFIX, "--chdir", source),
    ]
    environment = {
        **os.environ,
        "PATH": f"{_python_folder()}:{os.environ['PATH']}",
        "TOCSIN_CACHE_DIR": str(cache_folder()),
    }
    for step in _instructions("RUN", steps):
        subprocess.run([*sandbox, "sh", "-c", step], env=environment, check=True)


def dependency_layer():
    """The steps before the source is copied. As with an engine, their result is cached."""
    steps = _BUILD_STAGE.partition("COPY . .")[0]
    pins = "".join(path.read_text() for path in sorted(ROOT.glob("requirements*.txt")))
    layer = cache_folder() / f"image-{hashlib.sha256((steps + pins).encode()).hexdigest()[:12]}"
    if not layer.exists():
        unfinished = layer.with_suffix(f".{os.getpid()}")
        unfinished.mkdir(parents=True)
        _run_steps(steps, unfinished, ROOT)
        unfinished.rename(layer)
    return layer


def build_image(folder):
    """Returns the folder that the image has at /opt/tocsin."""
    ignored = [name.removeprefix("**/") for name in (ROOT / ".dockerignore").read_text().split()]
    shutil.copytree(ROOT, folder / "source", ignore=shutil.ignore_patterns(*ignored))
    shutil.copytree(dependency_layer(), folder / "prefix", symlinks=True)
    _run_steps(_BUILD_STAGE.partition("COPY . .")[2], folder / "prefix", folder / "source")
    return folder / "prefix"


class ImagePod(Pod):
    """A pod in the image: the chart's user, a read-only root, and only its volumes writable."""

    def __init__(self, *arguments, image, host_paths):
        """`host_paths` stand in for the network and for ConfigMaps, by their paths in the pod."""
        super().__init__(*arguments)
        self._image = image
        self._host_paths = host_paths
        [home] = _instructions("WORKDIR", _FINAL_STAGE)
        [search_path] = re.findall(r"^ENV PATH=(.*)$", _FINAL_STAGE, re.MULTILINE)
        del self.environment["TMPDIR"]
        self.environment |= {entry["name"]: entry["value"] for entry in self.container["env"]}
        self.environment |= {"HOME": home, "PATH": search_path.replace("$PATH", "/sbin:/usr/bin")}
        [user] = _instructions("USER", _FINAL_STAGE)
        (self.folder / "passwd").write_text(f"tocsin:x:{user}:{user}::{home}:/bin/sh\n")

    def command(self, *arguments):
        [entrypoint] = _instructions("ENTRYPOINT", _FINAL_STAGE)
        return self.inside(*json.loads(entrypoint), *arguments)

    def inside(self, *command):
        security = self.spec["securityContext"]
        assert self.container["securityContext"]["readOnlyRootFilesystem"]
        return [
            *(debian_program("bubblewrap", "bwrap"), "--die-with-parent", "--cap-drop", "ALL"),
            *("--unshare-user", "--unshare-pid", "--as-pid-1", "--proc", "/proc", "--dev", "/dev"),
            *("--uid", str(security["runAsUser"]), "--gid", str(security["runAsGroup"])),
            *self._mounts(),
            *("--remount-ro", "/", "--chdir", self.environment["HOME"]),
            *command,
        ]

    def _mounts(self):
        system = ("/usr", "/bin", "/lib", "/lib64", "/etc/alternatives", "/etc/ssl", "/etc/hosts")
        for path in (*system, _python_folder().parent):
            yield from ("--ro-bind-try", path, path)
        yield from ("--ro-bind", self._image, PREFIX)
        yield from ("--ro-bind", debian_program("tini"), "/sbin/tini")
        yield from ("--ro-bind", self.folder / "passwd", "/etc/passwd")
        for mount in self.container["volumeMounts"]:
            if not mount.get("readOnly"):
                (self.folder / mount["name"]).mkdir(exist_ok=True)
                yield from ("--bind", self.folder / mount["name"], mount["mountPath"])
        for path, host_path in self._host_paths.items():
            yield from ("--ro-bind", host_path, path)

    def terminate(self):
        """A kubelet signals the container's first process, and bubblewrap passes nothing on."""
        if self.process.poll() is None:
            [first] = psutil.Process(self.process.pid).children()
            first.terminate()
        return self.process.wait(60)
