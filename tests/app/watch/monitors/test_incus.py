"""Against a local server in the shape of Incus's REST API, which demands a client certificate."""

import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest
import trustme

VOLUMES = "/1.0/storage-pools/fast/volumes/custom"


def instance(name, status="Running", started="2026-01-01T00:00:00Z", **config):
    config = {key.replace("_", "."): value for key, value in config.items()}
    shape = {"status": status, "last_used_at": started, "expanded_config": config}
    return {"name": name, "project": "default", **shape}


@pytest.fixture
def incus(world, tmp_path):
    """What the server answers, by path."""
    answers = {"/1.0/cluster": {"enabled": False}, "/1.0/instances": [], "/1.0/storage-pools": []}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            url = urlsplit(self.path)
            # A volume's snapshots are asked of the member that holds it.
            target = dict(parse_qsl(url.query)).get("target")
            metadata = answers.get((url.path, target) if target else url.path)
            self.send_response(500 if metadata is None else 200)
            self.end_headers()
            self.wfile.write(json.dumps({"type": "sync", "metadata": metadata}).encode())

        def log_message(self, *args):
            pass

    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    own, client = authority.issue_cert("another-name.lan"), authority.issue_cert("tocsin")
    own.configure_cert(tls)
    authority.configure_trust(tls)
    tls.verify_mode = ssl.CERT_REQUIRED
    files = {
        "ca": own.cert_chain_pems[0],
        "cert": client.cert_chain_pems[0],
        "key": client.private_key_pem,
    }
    for name, content in files.items():
        content.write_to_path(tmp_path / name)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        paths = {f"platform_{name}_file": tmp_path / name for name in files}
        world.restart(
            platform="incus", platform_url=f"https://127.0.0.1:{server.server_port}", **paths
        )
        yield answers
        server.shutdown()


def settled(world, monitor):
    world.evaluate(monitor)
    return world.evaluate(monitor, "10m")


def test_only_the_pinned_server_is_trusted(world, incus, tmp_path):
    assert settled(world, "platform-unreachable") == []

    world.restart(platform_ca_file=tmp_path / "cert")

    assert settled(world, "platform-unreachable") == ["platform"]
    assert world.get("/monitors/member-offline")["source_detail"] == "TLS failed"


def test_a_member_goes_offline_and_comes_back(world, incus):
    members = [
        {"server_name": name, "status": status, "message": "No heartbeat"}
        for name, status in (("a", "Online"), ("b", "Offline"), ("c", "Evacuated"))
    ]
    incus.update({"/1.0/cluster": {"enabled": True}, "/1.0/cluster/members": members})
    assert settled(world, "member-offline") == ["b"]

    members[1]["status"] = "Online"
    assert settled(world, "member-offline") == []


def test_instances_count_only_if_they_are_meant_to_run(world, incus):
    incus["/1.0/instances"] = [
        *(
            instance(f"web-{n}", "Running" if n else "Stopped", user_application="web")
            for n in range(3)
        ),
        instance("db", "Stopped", boot_autostart="true"),
        instance("experiment", "Stopped"),
    ]

    assert settled(world, "replicas-unhealthy") == ["default/db", "default/web"]
    assert world.evaluate("application-degraded") == ["default/db"]


def test_each_new_start_is_a_restart(world, incus):
    for minute in range(4):
        incus["/1.0/instances"] = [instance("db", started=f"2026-01-01T00:0{minute}:00Z")]
        firing = world.evaluate("restarts-repeating", "1m")
        assert firing == (["default/db"] if minute == 3 else [])


@pytest.mark.parametrize("schedule", ["@daily", "0 6 * * *", "@weekly, 0 6,18 * * *"])
def test_a_scheduled_snapshot_is_overdue_until_one_is_taken(world, incus, schedule):
    config = {"snapshots.schedule": schedule}
    volume = {"name": "data", "project": "default", "created_at": "2020-01-01T00:00:00Z"}
    snapshots = [{"name": "data/snap0", "created_at": world.at("-3d").isoformat()}]
    incus["/1.0/storage-pools"] = [{"name": "fast"}]
    incus[VOLUMES] = [{**volume, "config": config}, {**volume, "name": "scratch", "config": {}}]
    incus[f"{VOLUMES}/data/snapshots"] = snapshots
    assert world.evaluate("volume-backup-overdue") == ["fast/default/data"]

    snapshots.append({"name": "data/snap1", "created_at": world.now.isoformat()})
    assert world.evaluate("volume-backup-overdue") == []
    assert world.get("/monitors/volume-backup-failed")["source_state"] == "not-configured"


@pytest.mark.parametrize(("status", "offline"), [("Offline", ["b"]), ("Evacuated", [])])
def test_a_member_that_is_off_with_a_scheduled_volume_hides_nothing(world, incus, status, offline):
    def volume(name, location, created="-30d"):
        described = {"name": name, "project": "default", "location": location}
        schedule = {"snapshots.schedule": "@daily"}
        return {**described, "created_at": world.at(created).isoformat(), "config": schedule}

    incus["/1.0/cluster"] = {"enabled": True}
    incus["/1.0/cluster/members"] = [
        {"server_name": "a", "status": "Online", "message": "Fully operational"},
        {"server_name": "b", "status": status, "message": "No heartbeat"},
    ]
    incus["/1.0/storage-pools"] = [{"name": "fast"}]
    incus[VOLUMES] = [
        volume("data", "a"),
        volume("data", "b"),
        volume("logs", "b"),
        volume("logs/snap0", "b", "-1h"),
    ]
    incus[f"{VOLUMES}/data/snapshots", "a"] = [volume("data/snap0", "a", "-1h")]

    assert settled(world, "member-offline") == offline
    assert world.evaluate("volume-backup-overdue") == ["fast/default/data@b"]
    assert world.evaluate("platform-unreachable") == []
