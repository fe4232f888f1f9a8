"""Real senders on loopback."""

import json
import subprocess
from contextlib import contextmanager

from tests.support.programs import debian_program
from tests.support.waiting import eventually, free_port, is_listening


@contextmanager
def running_alertmanager(folder, webhook, **route):
    """Yields its URL. Each alert is a group of its own, sent at once, and gossip is off."""
    configuration = {
        "route": {"receiver": "hook", "group_by": ["..."], "group_wait": "0s", **route},
        "receivers": [{"name": "hook", "webhook_configs": [webhook] if webhook else []}],
    }
    options = [f"--storage.path={folder}", "--cluster.listen-address=", "--log.level=error"]
    with _running("prometheus-alertmanager", folder, configuration, options) as url:
        yield url


@contextmanager
def _running(package, folder, configuration, options):
    folder.mkdir(exist_ok=True)
    # JSON is YAML.
    (folder / "config.yml").write_text(json.dumps(configuration))
    port = free_port()
    common = [f"--config.file={folder}/config.yml", f"--web.listen-address=127.0.0.1:{port}"]
    program = debian_program(package)
    process = subprocess.Popen([program, *common, *options], cwd=program.parent)
    try:
        eventually(lambda: process.poll() is not None or is_listening(port))
        assert process.poll() is None
        yield f"http://127.0.0.1:{port}"
    finally:
        process.kill()
        process.wait()
