"""Every route of the console, with requests that no page would send."""

import re

import pytest

from api.console.editing import EDITABLE
from app.access.roles import ROLES
from app.config_files.document import SECTIONS
from tests.support.populating import populate
from tests.support.visitor import Visitor

# Enough for each form to be accepted, from someone who may.
FIELDS = {
    "name": "new",
    "kind": "generic",
    "role": "admin",
    "id": "1",
    "matchers": "host=a",
    "for": "1h",
    "when": "true",
    "action.channels": "ops",
    "threshold": "9",
}
OWN_ACCOUNT = ("/sign-", "/account", "/slack/link", "/slack/members/")
# The first that fits.
NEEDS = {
    "^/(users|sessions|slack$)": "manage-access",
    "^/alerts/practice": "configure",
    "^/(fields/jobs|new/job)": "execute",
    "runbooks|schedules|workspaces|projects|rerun|release|^/rules/fix(/delete)?$": "execute",
    "^/approvals": "approve",
    "^/trials/(silence|schedule|interval|period)": "view",
    "^/(alerts|jobs|runs)|silence|/overrides$|^/my-shifts": "respond",
    "": "configure",
}


@pytest.fixture
def full(world, receiver):
    populate(world, receiver)
    world.post("/projects", {"name": "infra", "path": "/srv/infra"})
    world.source("second").fire("Gated", host="other")
    return world


def paths(world, method):
    """Each route, filled in with things that exist."""
    names = {
        section: world.items(f"/{section}")[0]["name"]
        for section in SECTIONS
        if section in EDITABLE
    }
    names |= {"monitors": "worker-stopped", "tokens": "admin", "shadow": "fix"}
    for rule in world.app.extensions["tocsin.console"].url_map.iter_rules():
        if method in rule.methods and rule.endpoint != "static":
            for path in _each_choice(re.sub("<id:.*?>", "1", rule.rule)):
                yield re.sub(r"(\w+)/<name:name>", lambda at: f"{at[1]}/{names[at[1]]}", path)


def _each_choice(path):
    if not (choice := re.search(r"<any\((.*?)\):\w+>", path)):
        return [path]
    filled = [path.replace(choice[0], word) for word in choice[1].split(", ")]
    return [one for path in filled for one in _each_choice(path)]


def test_a_viewer_can_change_nothing(full):
    viewer = Visitor(full).signed_in_as("viewer", "watcher")
    before = full.dump()

    for path in paths(full, "POST"):
        if not path.startswith(OWN_ACCOUNT):
            status = viewer.post(path, FIELDS).status_code
            only_reads = re.fullmatch("/trials/(silence|schedule|interval|period)", path)
            is_no_route = path.endswith(("test", "replay", "rotate", "run")) and status == 404
            assert status == 403 or only_reads or is_no_route, path
    assert full.dump() == before


def test_a_viewer_sees_no_credentials_and_is_told_why_not(full):
    viewer = Visitor(full).signed_in_as("viewer", "watcher")
    source, heartbeat = full.get("/sources/prod"), full.get("/heartbeats/backup")
    hidden = [source["hook_path"][6:], source["signing_secret"], heartbeat["ping_path"][6:]]
    # The pages do show them to someone who may see them, in the form that is searched for.
    operator = Visitor(full).signed_in_as("operator")
    assert hidden[0] in operator.text("/sources/prod")
    assert hidden[2] in operator.text("/heartbeats/backup")

    for path in paths(full, "GET"):
        page = viewer.get(path)
        assert page.status_code < 500, path
        assert not any(secret in page.text for secret in hidden), path
    assert re.search(r'data-reason="[^"]*respond[^"]*">Acknowledge', viewer.text("/alerts"))


def test_no_page_opens_without_a_session(full):
    stranger, before = Visitor(full), full.dump()

    for method in ("GET", "POST"):
        for path in paths(full, method):
            if not path.startswith("/sign-"):
                answer = stranger.get(path) if method == "GET" else stranger.post(path, FIELDS)
                assert answer.location.startswith("/sign-in"), path
    assert full.dump() == before


def test_no_form_is_taken_without_its_token(full, admin):
    before = full.dump()

    for path in paths(full, "POST"):
        for token in ({}, {"csrf": "guessed é"}):
            answer = admin.client.post(path, data={**FIELDS, **token})
            # Whoever is signed in already is only sent on.
            assert answer.status_code == (303 if path.startswith("/sign-in") else 403), path
    assert full.dump() == before


@pytest.mark.parametrize("text", ["\x00", "9" * 30, "null"])
def test_nonsense_in_every_field_gets_no_server_error(full, admin, text):
    asked = "cursor before text state outcome source host offset show period kind action.kind actor"
    for path in paths(full, "GET"):
        for name in asked.split() if "/" not in path[1:] or "new" in path else ["offset", "before"]:
            assert admin.client.get(path, query_string={name: text}).status_code < 500, (path, name)
    posted = [*FIELDS, "note", "password", "present", "starts_at", "template", "version", "url"]
    posted += ["cron", "timezone", "steps.rows", "rows_of", "row", "url_ref", "url_ref.sealed"]
    for path in paths(full, "POST"):
        if not path.endswith(("delete", "revoke", "sign-out")):
            assert admin.post(path, dict.fromkeys(posted, text)).status_code < 500, path


def test_pages_allow_no_inline_script_and_no_framing(admin):
    for answer in (admin.get("/"), admin.get("/alerts/999")):
        policy = answer.headers["Content-Security-Policy"]
        assert "script-src 'self';" in policy and "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy
        assert answer.headers["Cache-Control"] == "no-store"


@pytest.mark.parametrize("role", ["responder", "operator", "admin"])
def test_each_role_is_refused_exactly_what_it_lacks(full, role):
    visitor = Visitor(full).signed_in_as(role)

    # Deleting comes last, so that the other routes still find their items.
    for path in sorted(paths(full, "POST"), key=lambda path: path.endswith("delete")):
        if not path.startswith(OWN_ACCOUNT):
            status = visitor.post(path, {**FIELDS, "name": "fix"}).status_code
            needed = next(one for pattern, one in NEEDS.items() if re.search(pattern, path))
            is_no_route = path.endswith(("test", "replay", "rotate", "run")) and status == 404
            assert is_no_route or (status == 403) == (needed not in ROLES[role]), path
