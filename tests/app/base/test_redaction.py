import json

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from app.base.redaction import MASK, Redactor
from app.domain.events.cleaning import CUT_MARK, LONGEST_LABEL

# Assembled, so that secret scanners do not take this file for a leak.
FILLER = "Zq8" * 12
LEAKS = [
    ("postgres://app:{}@db.lan/app", "hunter2"),
    ("redis://:{}@cache", "p@ss-word"),
    ("app:{}@tcp(db:3306)/app", "hunter2"),
    ("Authorization: Bearer {}", "abcdefgh"),
    ("authorization=Basic {}", "dXNlcjpwdw=="),
    ("sent bearer {} upstream", "a1b2c3d4e5"),
    ("login failed password={} for bob", "hunter2"),
    ("DB_PASSWORD: {}", "swordfish"),
    ('{{"apiKey": "{}"}}', "two words"),
    ('{{"token": "{}"}}', "abc"),
    ("https://example.com/x?a=1&access_token={}&b=2", "abc123"),
    ("key {} is old", "AKIA" + "A1" * 8),
    ("{}", "ghp_" + FILLER),
    ("{}", "xoxb-" + FILLER),
    ("{}", f"eyJ{FILLER}.{FILLER}.{FILLER}"),
    ("https://hooks.slack.com/services/{}", "T0/B0/" + FILLER),
    ("https://tocsin.lan/hook/{}", "0a" * 10),
    ("-----BEGIN RSA PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----", FILLER),
    ("cut short: -----BEGIN PRIVATE KEY-----\n{}", FILLER),
]
ORDINARY = [
    'KubeSecretExpiring secret="tls-cert"',
    "The token has expired; the password was not changed",
    "Bearer authentication failed",
    "mail ops@example.com or see https://wiki.example.com/a@b",
    "image nginx:1.25@sha256:" + "ab" * 32,
    "task-runner-disk-usage-is-above-the-threshold-again",
]


@pytest.mark.parametrize(("template", "secret"), LEAKS)
def test_secrets_are_masked(template, secret):
    text = "é " + template.format(secret)

    assert secret not in Redactor().text(text)
    assert MASK in Redactor().text(text)
    assert Redactor().suspects(json.dumps(text).encode())


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_text_survives(text):
    assert Redactor().text(text) == text


def test_only_the_secret_is_masked():
    assert Redactor().text("é password=hunter2 für bob") == f"é password={MASK} für bob"


def test_fields_are_masked_by_name():
    fields = {"db_password": "x", "X-Api-Key": 7, "secret": "tls-cert", "tokens_left": "3"}

    assert Redactor().document([fields]) == [{**fields, "db_password": MASK, "X-Api-Key": MASK}]


@given(st.text(min_size=12), st.text(), st.text())
def test_a_known_value_is_found_whatever_it_holds(secret, before, after):
    redactor = Redactor([secret])
    text = before + secret + after

    assert redactor.suspects(json.dumps(text, ensure_ascii=False).encode())
    assert secret not in redactor.text(text)


@given(st.sampled_from(LEAKS), st.text(), st.text(), st.sampled_from(" \n\t"))
def test_a_secret_is_masked_whatever_stands_around_it(leak, before, after, gap):
    template, secret = leak
    assume(secret not in before + after)
    document = {"notes": [gap.join([before, template.format(secret), after])]}

    assert Redactor().suspects(json.dumps(document, ensure_ascii=False).encode())
    assert secret not in Redactor().document(document)["notes"][0]


def test_nothing_secret_reaches_the_database(world, hook):
    world.secret("OPS", "correct horse battery")
    secrets = ["correct horse battery", "hunter2", "swordfish", world.settings["master_key"]]

    event = hook.fire(
        summary=f"{secrets[0]} and {secrets[3]}",
        instance="https://app:hunter2@db.lan/",
        labels={"password": "swordfish", "secret": "tls-cert"},
        unknown_field={"api_key": "swordfish"},
    )

    assert (event["host"], event["labels"]["secret"]) == ("db.lan", "tls-cert")
    assert [secret for secret in secrets if secret in world.dump()] == []
    raw = json.loads(world.get(f"/events/{event['id']}/raw")["body"])
    assert raw["unknown_field"] == {"api_key": MASK}


def test_redacting_and_cutting_do_not_merge_conditions(world, hook):
    for name in ("password=one", "password=two", "x" * 600 + "1", "x" * 600 + "2"):
        hook.fire(name)

    assert world.count("/alerts?state=firing") == 4


def test_long_values_are_cut_and_say_so(hook):
    across_the_limit = "x" * (LONGEST_LABEL - 30) + " ghp_" + FILLER + " " + "y" * 100
    event = hook.fire(host="é" * 5000, labels={"query": across_the_limit})

    assert event["host"].endswith(CUT_MARK)
    assert event["labels"]["query"].endswith(CUT_MARK)
    assert "Zq8" not in event["labels"]["query"]


def test_too_many_labels_are_dropped_and_counted(hook):
    event = hook.fire(labels={"team": "db", **{f"label{n}": "x" * 500 for n in range(1000)}})

    assert {"team", "peer_ip", "peer_netgroup"} <= event["labels"].keys()
    dropped = 1003 - len(event["labels"])
    assert event["annotations"]["tocsin_dropped"] == f"{dropped} labels or annotations did not fit"
