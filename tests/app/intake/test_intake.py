import hmac
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.domain.sources.kinds import SOURCE_KINDS
from app.domain.sources.kinds.ready_made import READY_MADE_KINDS
from app.intake.hooks import REFUSALS_KEPT_PER_MINUTE
from tests.support.bodies import alert, group
from tests.support.client import Hook

BODY = b'{"name": "DiskFull"}'


def signature(secret, body=BODY):
    return {"X-Tocsin-Signature": "sha256=" + hmac.digest(secret.encode(), body, "sha256").hex()}


def test_an_unknown_token_leaves_no_row(world, hook):
    status, answer = world.send("POST", "/hook/" + "0" * 20, BODY, {})

    assert status == 404
    assert "hook_path" in answer["message"]
    assert world.count("/events") == 0


def test_the_token_also_works_as_a_header(world, hook):
    token = hook.path.removeprefix("/hook/")

    assert world.send("POST", "/hook", BODY, {"Authorization": f"Bearer {token}"})[0] == 200
    assert world.send("POST", "/hook", BODY, {})[0] == 401


def test_a_signature_is_optional_but_never_wrong(world, hook):
    assert hook.raw(BODY)[0] == 200
    assert hook.raw(BODY, signature(hook.signing_secret))[0] == 200
    for wrong in (
        signature(hook.path[6:]),
        {"X-Tocsin-Signature": ""},
        {"X-Tocsin-Signature": "é"},
    ):
        assert hook.raw(BODY, wrong)[0] == 401
    assert world.count("/events?outcome=refused") == 3


def test_a_source_can_require_signatures(world):
    hook = world.source(require_signature=True)

    assert hook.raw(BODY)[0] == 401
    assert hook.raw(BODY, signature(hook.signing_secret))[0] == 200


def test_credentials_are_derived_and_never_stored(world, hook):
    hook.fire(summary=f"posted to {hook.path[6:]} signed with {hook.signing_secret}")
    world.restart()

    assert hook.raw(BODY)[0] == 200
    assert hook.path[6:] not in world.dump()
    assert hook.signing_secret not in world.dump()
    assert world.token not in world.dump()


def test_rotating_one_source_leaves_the_others(world, hook):
    other = world.source("other")
    hook.fire()

    rotated = Hook(world, world.post("/sources/prod/rotate"))

    assert rotated.signing_secret != hook.signing_secret
    assert [h.raw(BODY)[0] for h in (hook, rotated, other)] == [404, 200, 200]


def test_a_recreated_source_does_not_revive_old_tokens(world, hook):
    world.delete("/sources/prod")
    world.source()

    assert hook.raw(BODY)[0] == 404


def test_a_change_made_by_another_process_applies_at_once(world, hook):
    hook.fire()
    first_process = world.app
    world.restart()
    world.silence(name="Other")
    added = world.source("added")
    world.app = first_process

    assert hook.fire("Other")["outcome"] == "silenced"
    assert added.raw(BODY)[0] == 200


def test_a_token_rotated_by_another_process_stops_at_once(world, hook):
    hook.fire()
    first_process = world.app
    world.restart()
    world.post("/sources/prod/rotate")
    world.app = first_process

    assert hook.raw(BODY)[0] == 404


def test_a_source_can_bring_its_own_token(world):
    reference = world.secret("HOOK", "a-token-from-git-ops\r\n")
    hook = world.source(token_ref=reference)

    assert hook.path == "/hook"
    assert hook.raw(BODY, suffix="/a-token-from-git-ops")[0] == 200
    twin = {"name": "twin", "kind": "generic", "token_ref": reference}
    assert "prod has this token" in world.post("/sources", twin, expect=422)["message"]
    twin["token_ref"] = world.secret("SHORT", "short")
    assert "at least 16" in world.post("/sources", twin, expect=422)["message"]


def test_the_allow_list_refuses_other_addresses(world, hook):
    world.restart(hook_allow="192.0.2.0/24")

    status, answer = hook.raw(BODY, {"X-Forwarded-For": "192.0.2.7"})
    assert status == 403
    assert "TOCSIN_HOOK_ALLOW" in answer["message"]
    world.peer = "::ffff:192.0.2.7"
    assert hook.fire()["labels"]["peer_ip"] == "192.0.2.7"


@pytest.mark.parametrize(
    ("forwarded_for", "sender"),
    [
        ("198.51.100.9", "198.51.100.9"),
        ("203.0.113.1, 198.51.100.9, 127.0.0.2", "198.51.100.9"),
        ("[2001:db8::1]:443", "2001:db8::1"),
        ("203.0.113.1, unknown", "127.0.0.1"),
    ],
)
def test_a_trusted_proxy_names_the_sender(world, hook, forwarded_for, sender):
    world.restart(trusted_proxies="127.0.0.0/8")

    hook.raw(BODY, {"X-Forwarded-For": forwarded_for})

    assert world.items("/events")[0]["labels"]["peer_ip"] == sender


def test_peer_labels_name_the_most_specific_netgroup_and_cannot_be_forged(world, hook):
    world.post("/netgroups", {"name": "site", "prefixes": ["192.0.2.0/24", "2001:db8::/32"]})
    world.post("/netgroups", {"name": "rack", "prefixes": ["192.0.2.0/28"]})

    def netgroup_of(peer):
        world.peer = peer
        event = hook.fire(peer, labels={"peer_ip": "192.0.2.1", "peer_netgroup": "rack"})
        assert event["labels"]["peer_ip"] == peer
        return event["labels"]["peer_netgroup"]

    peers = ["192.0.2.3", "192.0.2.200", "2001:db8::5", "198.51.100.1"]
    assert [netgroup_of(peer) for peer in peers] == ["rack", "site", "site", "away"]


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b" \r\n", 400, "empty"),
        (b'{"name": "x",\n oops}', 400, "line 2, column 2"),
        (b"42", 400, "JSON object with a name"),
        (b"{}", 400, "JSON object with a name"),
        (b"[" * 100_000, 400, "nested too deeply"),
        (b" " * (16 * 1024 * 1024 + 1), 413, "16 MiB"),
        (json.dumps([{"name": "x"}] * 20_001).encode(), 413, "20,000"),
        (b"[" + b"1," * 2_000_000 + b"1]", 413, "values"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_body_is_refused_with_its_cause(world, hook, body, status, cause):
    answered, answer = hook.raw(body)

    assert (answered, cause in answer["message"]) == (status, True)
    assert [event["outcome"] for event in world.items("/events")] == ["refused"]
    assert world.count("/alerts") == 0


@pytest.mark.parametrize("depth", [100, 400, 600, 900, 950])
def test_deep_nesting_is_accepted_or_refused_but_never_a_server_error(hook, depth):
    body = b'{"name": "token", "extra": ' + b"[" * depth + b"]" * depth + b"}"

    status, answer = hook.raw(body)

    assert status == 200 or "nested too deeply" in answer["message"]
    if status == 200:
        assert hook.client.items("/events")[0]["kind"] == "generic"


def test_refusals_are_recorded_at_a_bounded_rate(world, hook):
    statuses = {hook.raw(b"nonsense")[0] for _ in range(3 * REFUSALS_KEPT_PER_MINUTE)}

    assert statuses == {400}
    assert world.count("/events") == REFUSALS_KEPT_PER_MINUTE


def test_one_unusable_entry_does_not_fail_its_neighbours(world):
    hook = world.source(kind="alertmanager")

    assert hook.outcomes(group(alert("A"), 7, alert("B"))) == ["recorded", "refused", "recorded"]


def test_a_large_request_is_answered_in_order(world, hook):
    receipts = hook.receipts([{"name": f"Alert{n % 600}"} for n in range(700)])

    assert [r["outcome"] for r in receipts] == ["recorded"] * 600 + ["duplicate"] * 100
    assert [event["name"] for event in world.items("/events")] == [
        f"Alert{n % 600}" for n in range(700)
    ]
    assert world.sql("SELECT count(*) FROM raw_bodies") == [(1,)]


def test_generic_fields_may_be_in_any_case(hook):
    event = hook.send({"Name": "Café", "HOST": "web-01", "Severity": "Error", "Status": "Firing"})

    assert (event["name"], event["host"], event["severity"]) == ("Café", "web-01", "critical")
    assert hook.send({"name": "Café", "host": "web-01", "status": "RESOLVED"})["alert_id"]


def test_keys_are_scoped_to_their_source(world, hook):
    hook.fire(fingerprint="same")
    world.source("other").resolve(fingerprint="same")

    assert world.count("/alerts?state=firing") == 1


def test_a_database_outage_answers_503(world, hook, postgres):
    database = world.sql("SELECT current_database()")[0][0]
    postgres.execute(f"ALTER DATABASE {database} ALLOW_CONNECTIONS false")
    postgres.execute(
        f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = '{database}'"
    )

    assert hook.raw(BODY)[0] == 503
    assert world.send("GET", "/readyz", b"", {})[0] == 503
    assert world.send("GET", "/healthz", b"", {})[0] == 200
    postgres.execute(f"ALTER DATABASE {database} ALLOW_CONNECTIONS true")
    assert hook.raw(BODY)[0] == 200


def test_a_dropped_connection_is_replaced_unnoticed(world, hook, postgres):
    database = world.sql("SELECT current_database()")[0][0]
    postgres.execute(
        f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = '{database}'"
    )

    assert hook.raw(BODY)[0] == 200


ANY_TEXT = st.text(st.characters(exclude_categories=()), max_size=12)
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | ANY_TEXT | st.datetimes().map(str),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(ANY_TEXT, inner, max_size=3),
    max_leaves=6,
)
FIELDS = (
    "name host instance status severity fingerprint labels annotations startsAt endsAt"
    " check code now tags url time values"
)
AS_BODY_OF = {
    "alertmanager": group,
    "grafana": group,
    "prometheus": lambda entry: [entry],
    "log": lambda entry: {**entry, "message": "ALERT: anything"},
    "uptime-kuma": lambda entry: {"heartbeat": entry, "monitor": entry},
}
# The ready-made kinds take only their senders' shapes, and have a test of their own.
OWN_KINDS = [kind for kind in SOURCE_KINDS if kind not in READY_MADE_KINDS]
ANY_ALERT = st.dictionaries(st.sampled_from(FIELDS.split()), ANY_JSON, min_size=1)


def test_any_json_is_accepted_whole_or_refused_clearly(world):
    hooks = {kind: world.source(kind, kind) for kind in OWN_KINDS}

    @settings(max_examples=150)
    @given(ANY_ALERT)
    def check(entry):
        for kind, hook in hooks.items():
            assert hook.raw(AS_BODY_OF.get(kind, dict)(entry))[0] in (200, 400)

    check()
    kinds = world.sql("SELECT DISTINCT body->>'kind' FROM events WHERE outcome <> 'refused'")
    assert {kind for (kind,) in kinds} - {None} == set(OWN_KINDS)
