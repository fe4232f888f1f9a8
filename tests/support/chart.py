"""The Helm chart, rendered, and its containers run as local processes."""

import json
import os
import subprocess
import sys
from pathlib import Path

import yaml

from tests.support.programs import HELM
from tests.support.waiting import eventually, free_port, is_listening
from tocsin.local.programs import installed

CHART = Path(__file__).parents[2] / "helm" / "tocsin"


def helm(*arguments, values=None, check=True):
    from_input = [] if values is None else ["--values", "-"]
    command = [installed(HELM) / "helm", *arguments, *from_input]
    result = subprocess.run(command, input=json.dumps(values), capture_output=True, text=True)
    assert result.returncode == 0 or not check, result.stdout + result.stderr
    return result


def rendered(values, *options):
    """The chart's resources, by kind and component."""
    text = helm("template", "tocsin", CHART, "--kube-version=1.34", *options, values=values).stdout
    resources = filter(None, yaml.safe_load_all(text))
    return {(r["kind"], r["metadata"]["name"].removeprefix("tocsin-")): r for r in resources}


class Pod:
    """What a kubelet would do with the pod, except that its port and folders are its own."""

    def __init__(self, component, values, secrets, folder):
        self.component = component
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        ports = {"api": {"port": self.port}, "metricsPort": self.port}
        flower = {"flower": {"enabled": True, "port": self.port}}
        resources = rendered({**values, "listenAddress": "127.0.0.1", **ports, **flower})
        workload = resources.get(("Deployment", component)) or resources["Job", component]
        self.spec = workload["spec"]["template"]["spec"]
        [self.container] = self.spec["containers"]
        self.folder = folder / f"{component}-{self.port}"
        self.folder.mkdir()
        self.environment = {"PATH": os.environ["PATH"], "HOME": str(self.folder)}
        for reference in self.container["envFrom"]:
            self.environment |= secrets[reference["secretRef"]["name"]]
        self.environment |= {entry["name"]: entry["value"] for entry in self.container["env"]}
        alive_file = Path(self.environment["TOCSIN_ALIVE_FILE"])
        self._alive_file = self.folder / alive_file.name
        self.environment["TOCSIN_ALIVE_FILE"] = str(self._alive_file)
        self.environment["TMPDIR"] = str(self.folder)
        self.process = None

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def start(self):
        self._alive_file.unlink(missing_ok=True)
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(
                self.command(*self.container["args"]),
                env=self.environment,
                cwd=self.folder,
                stdout=log,
                stderr=log,
            )
        return self

    def command(self, *arguments):
        return [Path(sys.executable).with_name("tocsin"), *arguments]

    def inside(self, *command):
        """The command line that runs this command in the pod."""
        return command

    def wait_until_alive(self):
        def is_alive():
            assert self.process.poll() is None, self.log
            probe = self.container.get("livenessProbe", {}).get("exec")
            if probe is None:
                return is_listening(self.port)
            command = self.inside(*probe["command"])
            return (
                subprocess.run(command, env=self.environment, capture_output=True).returncode == 0
            )

        eventually(is_alive, 120)

    def terminate(self):
        self.process.terminate()
        return self.process.wait(60)
