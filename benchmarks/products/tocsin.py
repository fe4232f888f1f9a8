from contextlib import closing, contextmanager

import psycopg2

from benchmarks.alerts import webhook_body
from benchmarks.rules import rule, silence
from tests.support.instance import Instance
from tests.support.waiting import eventually
from tocsin.local.postgres import DATABASE, USER

# Those that run every 5 seconds.
FREQUENT_SWEEPS = 13


class Tocsin:
    body = staticmethod(webhook_body)

    def __init__(self, instance):
        self.instance = instance
        self.url = instance.url + instance.source(kind="alertmanager").path
        self.first_page = f"{instance.url}/api/v1/alerts?state=firing"
        self.alertmanager_api = f"{instance.url}/api/v2"
        self.headers = {"Authorization": f"Bearer {instance.token}"}

    def taken(self):
        return self.instance.count("/events?source=prod")

    def sql(self, statement, *parameters):
        """The first row, from the private PostgreSQL."""
        lock_file = next(self.instance.data.rglob("postmaster.pid"))
        sockets = lock_file.read_text().splitlines()[4]
        with closing(psycopg2.connect(host=sockets, user=USER, dbname=DATABASE)) as connection:
            connection.autocommit = True
            cursor = connection.cursor()
            cursor.execute(statement, parameters)
            return cursor.fetchone() if cursor.description else None

    def crash_and_restart(self):
        self.instance.kill_everything()
        self.instance.start()


@contextmanager
def running_tocsin(folder, receiver, rules=20, silences=0):
    """As `tocsin up` runs by default."""
    settings = {"ca_bundle": receiver.ca_bundle, "egress_allow": "127.0.0.1"} if receiver else {}
    instance = Instance(folder, secret_ops="a signing key", **settings).start()
    try:
        if receiver:
            instance.channel(receiver, secret_ref="TOCSIN_SECRET_OPS")
        else:
            unused = {"kind": "webhook", "url_ref": "TOCSIN_SECRET_UNSET", "min_severity": None}
            instance.post("/channels", {"name": "ops", **unused})
        # Where messages are not timed, rules do everything but send.
        for number in range(rules):
            instance.rule(**rule(number, "live" if receiver else "shadow"))
        for number in range(silences):
            instance.post("/silences", silence(number))
        # The workers start after the API, and must not do so on the clock.
        eventually(lambda: len(instance.get("/status")["sweeps"]) >= FREQUENT_SWEEPS)
        yield Tocsin(instance)
    finally:
        instance.stop()
