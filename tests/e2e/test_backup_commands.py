import stat
import subprocess
import sys

from tests.support.waiting import eventually


def tocsin(instance, *arguments, status=0):
    command = [sys.executable, "-m", "tocsin", *arguments, "--data-dir", instance.data]
    result = subprocess.run(command, env=instance.environment, capture_output=True, text=True)
    assert (result.returncode, "Traceback" in result.stderr) == (status, False), result.stderr
    return result.stdout + result.stderr


def test_one_file_moves_a_data_folder_whose_key_is_then_rotated(new_instance, receiver, tmp_path):
    old = new_instance().start()
    (old.data / "secrets" / "TOCSIN_SECRET_OPS").write_text("the receiver's key\n")
    old.channel(receiver, secret_ref="TOCSIN_SECRET_OPS")
    hook = old.source()
    hook.fire("Before")
    file = tmp_path / "backup.zip"

    tocsin(old, "backup", file)
    assert "The backup restores" in tocsin(old, "drill", file)
    assert "already running" in tocsin(old, "restore", file, status=1)
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    old.stop()

    (tmp_path / "new").mkdir()
    hook.client = new = new_instance(tmp_path / "new")
    tocsin(new, "restore", file)
    tocsin(new, "rotate-master-key")
    new.start()

    hook.fire("After")
    assert [event["name"] for event in new.items("/events")] == ["Before", "After"]
    assert new.get("/sources/prod")["hook_path"] != hook.path
    eventually(lambda: ("fired", "After") in receiver.news())
    assert receiver.accepted[-1].is_signed_with("the receiver's key")


def test_a_backup_between_a_rotation_and_the_restart_restores(new_instance, receiver, tmp_path):
    old = new_instance().start()
    old.channel(receiver, secret_ref=old.store_secret("OPS", "the receiver's key"))
    tocsin(old, "rotate-master-key")
    tocsin(old, "backup", tmp_path / "backup.zip")
    old.stop()

    (tmp_path / "new").mkdir()
    new = new_instance(tmp_path / "new")
    tocsin(new, "restore", tmp_path / "backup.zip")
    assert "Restart Tocsin first" in tocsin(new, "rotate-master-key", "--finish", status=1)
    new.start()

    new.post("/channels/ops/test")
    eventually(lambda: receiver.accepted)
    assert receiver.accepted[0].is_signed_with("the receiver's key")
