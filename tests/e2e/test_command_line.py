import os
import pty
import subprocess
import sys
import termios

from tests.support.command_line import write
from tests.support.services import Slack
from tests.support.waiting import eventually

UP = (sys.executable, "-m", "tocsin", "up", "--config", "conf")


def test_a_first_hour_on_one_machine(new_instance, receiver, tmp_path):
    write(tmp_path / "conf/a.yaml", "sources: [{name: scripts, kind: generic}]")
    instance = new_instance(command=UP).start()
    slack = Slack(instance, receiver)

    def command(words):
        environment = {**instance.environment, "TOCSIN_DATA_DIR": str(instance.data)}
        return {"args": [*UP[:3], *words.split()], "env": environment, "cwd": tmp_path}

    def tocsin(words):
        result = subprocess.run(**command(words), text=True, capture_output=True)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    assert [(s["name"], s["managed_by"]) for s in instance.items("/sources")] == [
        ("scripts", "conf")
    ]
    ours, theirs = pty.openpty()
    adding = subprocess.Popen(
        **command("channels add chat --kind slack"),
        **dict.fromkeys(("stdin", "stdout", "stderr"), theirs),
        start_new_session=True,
    )
    screen = b""
    while b"Webhook URL" not in screen:
        screen += os.read(ours, 1000)
    eventually(lambda: not termios.tcgetattr(ours)[3] & termios.ECHO)
    os.write(ours, f"{slack.url}\n".encode())
    assert adding.wait(60) == 0
    screen += os.read(ours, 10_000)
    assert b"test message was delivered" in screen and slack.path.encode() not in screen
    assert slack.texts[0].startswith("Info: Test message")
    assert [one["name"] for one in instance.items("/secrets")] == ["TOCSIN_SECRET_CHAT_URL"]

    instance.source("more").fire()
    assert "DiskFull" in tocsin("alerts --state firing")
    assert ": 1 in all" in tocsin("backtest conf")
    eventually(
        lambda: len(instance.get("/status")["workers"]) == 3 and instance.get("/status")["sweeps"]
    )
    assert "ok       secrets" in tocsin("doctor")


def test_a_mistake_in_the_files_stops_the_start_at_once(new_instance, tmp_path):
    write(tmp_path / "conf/a.yaml", "sources:\n- {name: scripts, kind: generik}")
    instance = new_instance(command=UP)

    result = subprocess.run(instance.command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 1 and "conf/a.yaml:2: source scripts: kind" in result.stderr
    assert not instance.data.exists()
