"""The real amtool and Prometheus, pointed at Tocsin as at an Alertmanager."""

import json
import subprocess
from datetime import UTC, datetime
from functools import partial

from tests.support.alertmanager_api import AlertmanagerApi
from tests.support.programs import DEBIAN_13, debian_program
from tests.support.senders import running_prometheus
from tests.support.waiting import eventually


def run_amtool(release, options, *arguments):
    program = debian_program("prometheus-alertmanager", "amtool", release)
    done = subprocess.run(
        [program, *options, *arguments], capture_output=True, text=True, timeout=60, check=False
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def use_amtool(amtool, team):
    def query(noun, *arguments):
        return json.loads(amtool("-o", "json", noun, "query", *arguments, f"team={team}")) or []

    disk = ("DiskFull", f"team={team}", "severity=page")
    amtool("alert", "add", *disk, "--annotation=summary=Full")
    [alert] = query("alert", "DiskFull", 'severity=~"page|ticket"')
    assert alert["labels"] == {"alertname": "DiskFull", "team": team, "severity": "page"}
    assert "Full" in amtool("alert", "query")

    uuid = amtool("silence", "add", "--author=p1", "--comment=planned", *disk)
    assert query("alert") == []
    assert query("alert", "--silenced")[0]["status"]["silencedBy"] == [uuid]
    amtool("silence", "update", "--duration=3h", "--comment=longer", uuid)
    [silence] = query("silence")
    assert (silence["id"], silence["createdBy"], silence["comment"]) == (uuid, "p1", "longer")
    start, end = (datetime.fromisoformat(silence[name]) for name in ("startsAt", "endsAt"))
    assert round((end - start).total_seconds()) == 3 * 3600

    amtool("silence", "expire", uuid)
    assert query("silence") == []
    assert [one["id"] for one in query("silence", "--expired")] == [uuid]
    assert len(query("alert")) == 1

    amtool("alert", "add", *disk, f"--end={datetime.now(UTC).isoformat()}")
    assert query("alert") == []
    assert "disabled" in amtool("cluster", "show")
    assert "receivers" in amtool("config", "show")
    assert "routed-by-tocsin" in amtool("config", "routes", "show")


def test_amtool_and_prometheus(new_instance, tmp_path, subtests):
    instance = new_instance().start()
    with_password = instance.url.replace("://", f"://amtool:{instance.token}@")
    (tmp_path / "http.yml").write_text(f"authorization: {{credentials: {instance.token}}}")
    with_bearer = [f"--alertmanager.url={instance.url}", f"--http.config.file={tmp_path}/http.yml"]

    with subtests.test("the system's amtool, with Basic"):
        use_amtool(partial(run_amtool, None, [f"--alertmanager.url={with_password}"]), "db")
    with subtests.test("Debian 13's amtool, with Bearer"):
        use_amtool(partial(run_amtool, DEBIAN_13, with_bearer), "web")

    # Larger than the rest of the API takes.
    many = [{"alertname": "Many", "number": str(number)} for number in range(300)]
    AlertmanagerApi(instance).fire(*many, annotations={"description": "long " * 1000})
    AlertmanagerApi(instance, "unknown").fire(many[0], expect=401)

    port, rules = instance.url.rpartition(":")[2], [{"alert": "Always", "expr": "vector(1)"}]
    with running_prometheus(tmp_path / "prometheus", port, "/", rules, token=instance.token):
        eventually(lambda: AlertmanagerApi(instance).names(filter="alertname=Always"))
