"""Real senders on loopback."""

import json
import subprocess
from contextlib import contextmanager

import requests

from tests.support.programs import debian_program
from tests.support.waiting import eventually, free_port, is_listening


@contextmanager
def running_alertmanager(folder, webhook, **route):
    """Yields its URL. Each alert is a group of its own, sent at once, and gossip is off."""
    configuration = {
        "route": {"receiver": "hook", "group_by": ["..."], "group_wait": "0s", **route},
        "receivers": [{"name": "hook", "webhook_configs": [webhook] if webhook else []}],
    }
    with configured_alertmanager(folder, configuration) as url:
        yield url


@contextmanager
def configured_alertmanager(folder, configuration, release=None):
    options = [f"--storage.path={folder}", "--cluster.listen-address=", "--log.level=error"]
    with _running("prometheus-alertmanager", folder, configuration, options, release) as url:
        yield url


@contextmanager
def running_prometheus(folder, tocsin_port, hook_path, rules, scrape_configs=(), token=None):
    """It evaluates the rules several times a second, and sends to Tocsin with nothing between."""
    tocsin = {
        "path_prefix": hook_path,
        "static_configs": [{"targets": [f"127.0.0.1:{tocsin_port}"]}],
        **({"authorization": {"credentials": token}} if token else {}),
    }
    with prometheus_sending_to(folder, [tocsin], rules, scrape_configs) as url:
        yield url


@contextmanager
def prometheus_sending_to(folder, alertmanagers, rules, scrape_configs=()):
    folder.mkdir(exist_ok=True)
    (folder / "rules.yml").write_text(json.dumps({"groups": [{"name": "all", "rules": rules}]}))
    configuration = {
        "global": {"evaluation_interval": "500ms", "external_labels": {"prometheus_replica": "a"}},
        "scrape_configs": list(scrape_configs),
        "rule_files": ["rules.yml"],
        "alerting": {"alertmanagers": alertmanagers},
    }
    options = [f"--storage.tsdb.path={folder}/data", "--rules.alert.resend-delay=2s"]
    with _running("prometheus", folder, configuration, [*options, "--log.level=error"]) as url:
        yield url


@contextmanager
def running_scraper(folder, ports):
    """A Prometheus that scrapes those ports. Yields a function that queries it."""
    targets = [{"targets": [f"127.0.0.1:{port}" for port in ports]}]
    job = {"job_name": "tocsin", "scrape_interval": "1s", "static_configs": targets}
    options = [f"--storage.tsdb.path={folder}/data", "--log.level=error"]
    with _running("prometheus", folder, {"scrape_configs": [job]}, options) as url:
        eventually(lambda: requests.get(f"{url}/-/ready", timeout=60).ok)

        def query(expression):
            answer = requests.get(f"{url}/api/v1/query", {"query": expression}, timeout=60)
            return answer.json()["data"]["result"]

        yield query


@contextmanager
def _running(package, folder, configuration, options, release=None):
    folder.mkdir(exist_ok=True)
    # JSON is YAML.
    (folder / "config.yml").write_text(json.dumps(configuration))
    port = free_port()
    common = [f"--config.file={folder}/config.yml", f"--web.listen-address=127.0.0.1:{port}"]
    program = debian_program(package, release=release)
    process = subprocess.Popen([program, *common, *options], cwd=program.parent)
    try:
        eventually(lambda: process.poll() is not None or is_listening(port))
        assert process.poll() is None
        yield f"http://127.0.0.1:{port}"
    finally:
        process.kill()
        process.wait()
