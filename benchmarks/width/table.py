"""What is timed, and the table of the results."""

import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.report import print_table
from benchmarks.width.scene import running_scene

USUAL_TEAMS = 10
# A path is fetched. Anything else is a command, and `> FILE` keeps what it prints.
REQUESTS = {
    "Label filters": """
        /api/v1/alerts?match=cluster=東京,pod=~"cache-.*"
        /api/v1/events?match=team=team-7,RÉPLICA
        alerts list cluster=東京 team=team-7
        /alerts?match=cluster=東京,RÉPLICA
        /events?match=team=team-7,сбой
    """,
    "Groups": """
        /api/v1/alerts/groups?by=namespace,cluster
        alerts groups --by namespace,cluster
        /
        /alerts
        /alerts?by=namespace,cluster
    """,
    "Reports": """
        /api/v1/reports/response?by=team
        /api/v1/reports/noisiest?by=name,pod&format=csv
        reports noisiest --by namespace
        /reports/response
        /reports/unacknowledged
        /reports/pages
    """,
    "Rotas": """
        /api/v1/rotas/team-2/on-call
        /api/v1/people?limit=1000
        /api/v1/status
        rotas shifts team-2
        doctor
        config diff tocsin.yaml
        config export
        /on-call
        /rotas/team-2
        /people/p1
        /my-shifts
        /routing
    """,
    "Runs": """
        /api/v1/runs?limit=1000
        /api/v1/approvals?state=pending
        runs list
        /runbooks
        /runs/1
        /jobs
        /approvals
        /rules
        /alerts/1
    """,
    "`/api/v2`": """
        /api/v2/alerts
        /api/v2/alerts?filter=team="team-7"
        /api/v2/alerts/groups
        /api/v2/silences
        /silences
    """,
    "Importer": """
        config import-alertmanager alertmanager.yml > imported.yaml
        config validate imported.yaml
        config diff imported.yaml
    """,
}


def print_width(folder):
    usual = _measure(folder / "usual", USUAL_TEAMS)
    large = _measure(folder / "large", 10 * USUAL_TEAMS)
    print_table(
        ["Feature", "Interface", "Request", "Usual, ms", "Ten times, ms"],
        [
            [feature, _interface_of(request), f"`{request}`", usual[request], large[request]]
            for feature, request in requests()
        ],
    )


def requests():
    for feature, lines in REQUESTS.items():
        for line in lines.strip().splitlines():
            yield feature, line.strip()


def _interface_of(request):
    if request.startswith("/"):
        return "API" if request.startswith("/api/") else "Console"
    return "File" if request.startswith("config ") else "Command"


def _measure(folder, teams):
    folder.mkdir()
    with running_scene(folder, teams) as (instance, session):
        return {request: milliseconds(instance, session, request) for _, request in requests()}


def milliseconds(instance, session, request):
    """The median of five, or of as many as fit into a second."""
    make = partial(_fetch, session) if request.startswith("/") else _run
    times = []
    while len(times) < 5 and sum(times) < 1:
        began = time.perf_counter()
        make(instance, request)
        times.append(time.perf_counter() - began)
    return 1000 * median(times)


def _fetch(session, instance, path):
    answer = session.get(instance.url + path, allow_redirects=False, timeout=120)
    assert answer.status_code == 200, (path, answer.text)


def _run(instance, request):
    words, _, output = request.partition(" > ")
    done = subprocess.run(
        [Path(sys.executable).with_name("tocsin"), *words.split()],
        env={**instance.environment, "TOCSIN_DATA_DIR": str(instance.data)},
        cwd=instance.folder,
        capture_output=True,
        check=False,
    )
    assert done.returncode == 0, (request, done.stdout[-1000:], done.stderr[-1000:])
    if output:
        (instance.folder / output).write_bytes(done.stdout)
