"""Every kind of secret is planted in a real instance, used, misused, and then looked for."""

import json
import socket
import threading
from contextlib import closing, contextmanager

import psycopg2
import requests

from app.domain.events.raw import unpack
from app.store.tables import metadata
from tests.support.actions import script
from tests.support.servers import running_redis
from tests.support.visitor import csrf_of
from tests.support.waiting import eventually, free_port

NAMES = (
    "signing",
    "chat_path",
    "down_path",
    "routing",
    "bot",
    "job",
    "mail",
    "stored",
    "stored_job",
)
PLANTED = {name: f"planted0{name.replace('_', '0')}0value" for name in NAMES}
MASTER_KEY, PASSWORD = "planted0master0key0value", "planted0password0value"


@contextmanager
def recording_redis_commands(redis):
    """More than its keys at the end: every command, as it runs."""
    received = bytearray()

    def listen():
        while chunk := connection.recv(65536):
            received.extend(chunk)

    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(redis.server.socket_path))
        connection.sendall(b"MONITOR\r\n")
        threading.Thread(target=listen, daemon=True).start()
        yield received
        connection.shutdown(socket.SHUT_RDWR)


def test_planted_secrets_appear_nowhere(new_instance, postgres, receiver):
    database_url = postgres.url_of(postgres.new_database())
    references = {
        **{f"secret_{name}": value for name, value in PLANTED.items() if "stored" not in name},
        "secret_chat_path": f"{receiver.url}/{PLANTED['chat_path']}",
        "secret_down_path": f"https://127.0.0.1:{free_port()}/{PLANTED['down_path']}",
        "secret_bot": f"123:{PLANTED['bot']}",
    }
    # As real services do, it quotes the request in its complaint.
    receiver.answer = lambda got: (400, {}, f"{got.path} {got.headers}".encode() + got.raw)
    with running_redis() as redis, recording_redis_commands(redis) as redis_commands:
        servers = {"database_url": database_url, "redis_url": redis.url}
        instance = new_instance(master_key=MASTER_KEY, log_level="debug", **servers, **references)
        instance.start()
        secrets = [*PLANTED.values(), MASTER_KEY, PASSWORD, instance.token]
        secrets += use_channels_and_jobs(instance, receiver)
        secrets += use_the_console(instance)
        errors = misuse(instance, secrets)
        places = {
            "tables": dump(database_url),
            "errors": errors,
            "metrics": instance.send("GET", "/metrics", b"", {})[1],
            "configuration": json.dumps(instance.get("/config")),
            "check-up": json.dumps(instance.get("/status")),
        }
        instance.stop()
        places |= {"log": instance.output, "Redis": redis_commands.decode()}

    # An error page or an empty dump would hold no secret either.
    assert "tocsin_events_total" in places["metrics"] and "[redacted]" in places["tables"]
    assert "deliveries.drain" in places["Redis"] and "delivery failed" in places["log"]
    leaks = {
        (place, text[max(text.find(secret) - 80, 0) :][:160])
        for place, text in places.items()
        for secret in secrets
        if secret in text
    }
    assert leaks == set()


def use_channels_and_jobs(instance, receiver):
    instance.channel(receiver, secret_ref="TOCSIN_SECRET_SIGNING", approvals=True)
    mail = {
        "host": "127.0.0.1",
        "port": free_port(),
        "from": "a@example.com",
        "to": ["b@example.com"],
    }
    channels = {
        "slack": {"url_ref": "TOCSIN_SECRET_CHAT_PATH"},
        "discord": {"url_ref": "TOCSIN_SECRET_DOWN_PATH"},
        "pagerduty": {"url": receiver.url, "routing_key_ref": "TOCSIN_SECRET_ROUTING"},
        "telegram": {"url": receiver.url, "token_ref": "TOCSIN_SECRET_BOT", "chat_id": "1"},
        "email": {**mail, "username": "tocsin", "password_ref": "TOCSIN_SECRET_MAIL"},
    }
    channels["ntfy"] = {
        "url": receiver.url,
        "topic_ref": instance.store_secret("TOPIC", PLANTED["stored"]),
    }
    for kind, fields in channels.items():
        instance.post("/channels", {"name": kind, "kind": kind, **fields})
        instance.post(f"/channels/{kind}/test")
    keys = {
        "KEY": "TOCSIN_SECRET_JOB",
        "OTHER": instance.store_secret("KEY", PLANTED["stored_job"]),
    }
    job = script("echo $KEY; env >&2; exit 3", secret_env=keys)
    instance.job_rule(job, require_approval=True)
    hook = instance.source()
    ping = instance.post("/heartbeats", {"name": "backup", "period": "1h"})["ping_path"]
    careless = [
        PLANTED["signing"],
        PLANTED["stored"],
        hook.path,
        hook.signing_secret,
        ping,
        instance.token,
    ]
    hook.fire(summary=" ".join(careless))
    instance.send("POST", f"{ping}/1", f"curl {ping} {PLANTED['job']}", {})
    link = instance.link_to(1)
    instance.visit(link, "approve")
    eventually(lambda: instance.job(1)["finished_at"])
    eventually(lambda: {"ops", *channels} == failing_channels(instance))
    return [hook.signing_secret, *(path.rpartition("/")[2] for path in (hook.path, ping, link))]


def failing_channels(instance):
    return {one["channel"] for one in instance.items("/deliveries") if one["last_error"]}


def use_the_console(instance):
    link = instance.post("/users", {"name": "oncall", "role": "viewer"})["link"]
    session = requests.Session()
    session.trust_env = False

    def submit(url, page, **fields):
        return session.post(url, csrf_of(session.get(page).text) | fields, timeout=60)

    account = f"{instance.url}/account"
    assert submit(link, link).ok
    assert "password is set" in submit(f"{account}/password", account, password=PASSWORD).text
    assert submit(f"{instance.url}/sign-in", account, name=PASSWORD).status_code == 401
    return [link.rpartition("/")[2], *session.cookies.values()]


def misuse(instance, secrets):
    """Each secret, pasted where it does not belong. Returns the answers."""
    admin, answers = {"Authorization": f"Bearer {instance.token}"}, []
    for secret in secrets:
        pasted = json.dumps({"name": "x", "kind": "slack", "url_ref": secret})
        answers += [
            instance.send("POST", "/api/v1/channels", pasted, admin),
            instance.send("POST", f"/hook/x{secret}", b"{}", {}),
            instance.send("GET", f"/nowhere/{secret}", b"", {}),
            instance.send("GET", "/api/v1/rules", b"", {"Authorization": f"Bearer x{secret}"}),
        ]
    assert all(400 <= status < 500 for status, _ in answers)
    return repr(answers)


def dump(database_url):
    with closing(psycopg2.connect(database_url)) as connection:
        cursor, rows = connection.cursor(), []
        for table in metadata.tables:
            cursor.execute(f"SELECT t::text FROM {table} AS t")
            rows += cursor.fetchall()
        cursor.execute("SELECT packed FROM raw_bodies")
        return repr(rows + [unpack(bytes(packed)) for (packed,) in cursor])
