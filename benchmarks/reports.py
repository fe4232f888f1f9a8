"""Reports over 1,000,000 alerts: 90 days of 200 names, 50 teams and 20,000 conditions."""

import time

from app.base.logs import configure_logging
from tests.support.servers import running_postgres
from tests.support.world import World, prepare_template

ALERTS = 1_000_000
QUESTIONS = """
    response?since=24h response response?since=90d response?since=90d&by=team
    response?since=90d&match=team=team-7 noisiest noisiest?since=90d noisiest?since=90d&by=name,pod
    flapping?since=90d unacknowledged?since=90d
"""
# Written directly, because the pipeline would stamp them all with the same day.
_STORE = """
    INSERT INTO alerts (
        id, key, source, name, host, severity, state, digest, repeats, started_at, fired_at,
        last_seen_at, told, acted, first_acknowledged_at, resolved_at, ending, flap_id, body,
        search_fields, search_words
    )
    SELECT n, md5(pod), 'prod', name, pod, 'warning', 'resolved', 0, 0, at, at, at, '{"ops": 1}',
        '{}', CASE WHEN mod(n, 7) < 3 AND mod(n, 10) > 0 THEN at + random() * interval '20m' END,
        at + random() * interval '2h', 'resolved', CASE WHEN mod(n, 20) = 0 THEN n / 40000 END,
        CASE WHEN mod(n, 20) = 0 THEN json_build_object(
            'source', 'prod', 'kind', 'generic', 'name', name, 'status', 'firing',
            'severity', 'warning', 'labels', labels
        ) END,
        replace(
            format('generic~,~,~,pod~=%%s~,team~=%%s~,cluster~=production~,', pod, team),
            '~', chr(127)
        ),
        concat_ws(' ', name, pod, team, 'production', 'The pod is crash looping.')
    FROM generate_series(1, %(count)s) AS n,
    LATERAL (SELECT
        'KubeAlert' || mod(n, 200) AS name,
        'checkout-' || mod(n, 20000) AS pod,
        'team-' || mod(n, 50) AS team,
        tocsin_now() - interval '90d' * (1 - n / %(count)s::float8) AS at
    ) AS parts,
    jsonb_build_object('pod', pod, 'team', team, 'cluster', 'production') AS labels
"""


def reports_on_a_million(folder):
    configure_logging("error")
    with running_postgres(under=folder.parent) as postgres:
        database = postgres.new_database(prepare_template(postgres))
        world = World(database_url=postgres.url_of(database))
        world.sql(f"SET LOCAL statement_timeout = 0; {_STORE}; ANALYZE alerts", count=ALERTS)
        figures = {
            f"`/reports/{question}`, ms": _milliseconds_to_get(world, f"/reports/{question}")
            for question in QUESTIONS.split()
        }
        world.close()
        return figures


def _milliseconds_to_get(world, path):
    began = time.perf_counter()
    world.get(path)
    return 1000 * (time.perf_counter() - began)
