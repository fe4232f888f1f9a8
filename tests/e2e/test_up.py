import shutil
import signal
import stat
import subprocess
import sys
import sysconfig
from pathlib import Path

import psutil

from tests.support.actions import commit_all
from tests.support.instance import have_ended
from tests.support.waiting import eventually

CHECKOUT = Path(__file__).parents[2]


def delivers(instance, hook, receiver, name):
    eventually(instance.is_ready)
    hook.fire(name)
    return eventually(lambda: ("fired", name) in receiver.news())


def test_first_start_to_first_alert_to_ctrl_c(new_instance, tmp_path):
    # Deeper than a socket's path may be, with a space, under a folder closed to other accounts.
    deep = tmp_path / ("a long name " * 12).strip()
    deep.mkdir(mode=0o700)
    instance = new_instance(deep, command=[CHECKOUT / "scripts" / "start"]).start()

    [curl] = [line for line in instance.output.splitlines() if line.strip().startswith("curl ")]
    subprocess.run(f"{curl} --silent --fail --noproxy '*'", shell=True, check=True)
    assert [alert["name"] for alert in instance.items("/alerts")] == ["FirstAlert"]
    for name in ("master.key", "admin.token"):
        assert stat.S_IMODE((instance.data / name).stat().st_mode) == 0o600
    listening = {c.laddr.port for p in instance.processes() for c in _listening_sockets(p)}
    assert listening == {instance.port}

    second = subprocess.run(instance.command, env=instance.environment, capture_output=True)
    assert (second.returncode, b"already running" in second.stderr) == (1, True)
    elsewhere = [*instance.command, "--data-dir", tmp_path / "other"]
    same_port = subprocess.run(elsewhere, env=instance.environment, capture_output=True)
    assert (same_port.returncode, b"already in use" in same_port.stderr) == (1, True)

    everyone, run_folder = instance.processes(), (instance.data / "run").resolve()
    instance.process.send_signal(signal.SIGINT)
    assert instance.process.wait(90) == 0
    assert have_ended(everyone)
    assert not run_folder.exists()
    assert "Traceback" not in instance.output


def _listening_sockets(process):
    try:
        return [c for c in process.net_connections("tcp") if c.status == psutil.CONN_LISTEN]
    except psutil.NoSuchProcess:
        return []


def test_each_crashed_child_is_restarted(new_instance, receiver):
    instance = new_instance().start()
    instance.channel(receiver)
    hook = instance.source()

    for word in ("serve", "deliveries", "sweeps", "valkey.sock", "postgres"):
        crashed = instance.child(word)
        family = [crashed, *crashed.children(recursive=True)]
        crashed.kill()
        eventually(lambda family=family: have_ended(family))
        eventually(lambda word=word: instance.child(word))
        assert delivers(instance, hook, receiver, f"After {word}")

    def passes():
        return sum(sweep["epoch"] for sweep in instance.get("/status")["sweeps"])

    before = passes()
    eventually(lambda: passes() > before)


def test_killing_only_the_supervisor_leaves_no_orphan(new_instance):
    instance = new_instance().start()
    everyone = instance.processes()

    instance.process.kill()

    eventually(lambda: have_ended(everyone))
    assert instance.start().is_ready()
    # A later start's output may be a service's log.
    assert instance.output.count(instance.get("/sources/quickstart")["hook_path"]) == 1


def test_a_wheel_built_from_git_runs_outside_the_checkout(new_instance, receiver, tmp_path):
    source = tmp_path / "source"
    ignored = shutil.ignore_patterns(".*", "tests", "__pycache__")
    shutil.copytree(CHECKOUT, source, ignore=ignored)
    commit_all(source)
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "-w", tmp_path, f"git+file://{source}"], check=True)
    [package] = tmp_path.glob("*.whl")
    venv = tmp_path / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    install = ["--python", venv / "bin" / "python", "install", "--no-deps", package]
    subprocess.run([*pip, *install], check=True)
    # This lends the dependencies, but not the checkout. The image's test installs them anew.
    [packages] = venv.glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    shutil.rmtree(source)
    # A package of the user's own, in the folder they start from, must not be imported.
    (tmp_path / "app.py").write_text("raise SystemExit('the wrong app')")

    instance = new_instance(command=[venv / "bin" / "tocsin", "up"]).start()

    instance.channel(receiver)
    assert delivers(instance, instance.source(), receiver, "Installed")
    for path in ("/sign-in", "/static/vendor/htmx.min.js"):
        assert instance.send("GET", path, b"", {})[0] == 200
    instance.stop()
    shutil.rmtree(venv)
