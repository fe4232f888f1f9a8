import random
from urllib.parse import urlencode

import pytest

from app.alerts import event_search, groups
from app.domain.matching.fields import compile_pattern
from app.domain.policies.matcher_notation import write_matcher
from app.domain.policies.silence import Matcher
from app.store.patterns import as_like, for_postgres
from migrations.runner import upgrade


def names(world, path="/alerts", **query):
    return [one["name"] for one in world.items(f"{path}?{urlencode(query)}")]


def pods(count, namespace, name="Crash", **more):
    labels = {"namespace": namespace, "cluster": "eu"}
    return [
        {
            "name": name,
            "fingerprint": f"{name}-{namespace}-{n}",
            "labels": {**labels, "pod": f"web-{n}"},
            **more,
        }
        for n in range(count)
    ]


VARIED = [
    {
        "name": "A",
        "severity": "critical",
        "summary": 'C:\\Users is "full"',
        "labels": {"namespace": "shop", "name": "web", 'odd "{,}\\': "%_"},
    },
    {
        "name": "B",
        "severity": "warning",
        "host": "db-1",
        "summary": "ДИСК заполнен",
        "labels": {"namespace": "shopping"},
    },
    {"name": "C", "severity": "info", "annotations": {"text": "Große\nStraße"}},
]
FOUND_BY = {
    'namespace="shop",severity=~"critical|warning"': "A",
    "namespace=~shop": "A",
    "namespace=~shop.*": "AB",
    "namespace!~shop": "BC",
    'namespace!~"shop|db\\.lan|"': "B",
    'namespace=""': "C",
    'namespace=~"(?i)SHOP.+"': "B",
    'namespace!~"(?i)SHOP.+"': "AC",
    'summary=~"\\p{Cyrillic}+ .*"': "B",
    'namespace=~"(?i)\N{LATIN SMALL LETTER LONG S}hop|x"': "A",
    'namespace=~".*pp.*"': "B",
    'namespace!~".*p"': "BC",
    "alertname!=A": "BC",
    "labels.name=web": "A",
    "name=web": "",
    '"odd \\"{,}\\\\"=%_': "A",
    'summary="ДИСК заполнен"': "B",
    'annotations.text="Große\\nStraße"': "C",
    "c:\\users": "A",
    '"is \\"FULL\\""': "A",
    "диск host=db-1": "B",
    '"GROSSE strasse"': "C",
    "%": "A",
    "labels": "",
    "namespace": "",
}


@pytest.mark.parametrize("path", ["/alerts", "/events"])
def test_matchers_and_words_find_values(world, hook, path):
    hook.receipts(VARIED)

    assert {match: "".join(names(world, path, match=match)) for match in FOUND_BY} == FOUND_BY


def test_labels_may_hold_the_characters_that_separate_them_in_storage(world, hook):
    chance = random.Random(1)

    def text():
        return "".join(chance.choices(["\x7f", "\x7f", ",", "=", "!", "a"], k=chance.randint(1, 3)))

    sent = {f"A{n}": {text(): text() for _ in range(4)} for n in range(12)}
    hook.receipts([{"name": name, "instance": text(), "labels": one} for name, one in sent.items()])

    for group in world.get("/alerts/groups")["items"]:
        assert group["shared_labels"].items() >= sent[group["labels"]["name"]].items()
    for label in {label for labels in sent.values() for label in labels}:
        for value in {labels.get(label, "") for labels in sent.values()}:
            expected = [name for name, labels in sent.items() if labels.get(label, "") == value]
            for op in ("=", "=~"):
                match = write_matcher({"field": f"labels.{label}", "op": op, "value": value})
                assert names(world, match=match) == expected, match


def test_a_silence_covers_what_the_same_search_finds(world, hook):
    hook.receipts(VARIED)

    for match, expected in FOUND_BY.items():
        silence = world.post("/silences", {"match": match, "for": "1h", "confirm": True})
        silenced = [one["name"] for one in world.items("/alerts") if one["silenced"]]
        counted = [
            one["labels"]["name"] for one in world.items("/alerts/groups") if one["silenced"]
        ]
        assert silenced == sorted(counted) == names(world, match=silence["match"]) == [*expected]
        world.delete(f"/silences/{silence['id']}")


def test_an_expression_means_the_same_in_the_database(world):
    chance = random.Random(1)
    pieces = [
        *"ab1é-_ .|()*+?^$\n",
        "(?:",
        r"\d",
        r"\w",
        r"\s",
        r"\.",
        "\\\\",
        r"\b",
        "{2}",
        "{0,2}",
    ]
    pieces += ["[a-c]", "[^a]", r"[\d_-]", r"[^\s.]", "[.]", "[[:alpha:]]", "{", ".*"]
    values = ["", *("".join(chance.choices("aab1é٣-_ .\n\x0b\\", k=n % 3 + 1)) for n in range(150))]
    compared = 0
    while compared < 300:
        pattern = "".join(chance.choices(pieces, k=chance.randint(1, 5)))
        try:
            compile_pattern(pattern)
        except ValueError:
            continue
        if rewritten := for_postgres(pattern):
            compared += 1
            sql = "SELECT one FROM unnest(%(values)s) AS one WHERE one ~ %(pattern)s"
            found = [row.one for row in world.sql(sql, values=values, pattern=rewritten)]
            accepts = Matcher(field="name", op="=~", value=pattern).accepts
            assert found == list(filter(accepts, values)), pattern


@pytest.mark.parametrize("costly", ["((a{0,9}){0,9}){0,9}", ".{99}", "(a?)" * 40, "a|" * 200])
def test_the_database_never_gets_a_costly_expression(costly):
    assert for_postgres(costly) is None


@pytest.mark.parametrize(
    ("query", "advice"),
    [
        ({"match": 'pod=~"("'}, "bad regular expression"),
        ({"match": 'pod="web'}, "Close the quote"),
        ({"match": 'pod="\\x00"'}, "NUL"),
        ({"match": "severity=page"}, "write labels.severity=page"),
        ({"match": "severity!=Critical"}, "critical, warning or info"),
        ({"match": "status=failed"}, "write labels.status=failed"),
        ({"since": "yesterday"}, "such as 2h"),
        ({"since": "1h", "until": "2h"}, "before its start"),
    ],
)
def test_a_bad_search_is_refused_with_advice(world, query, advice):
    for path in ("/alerts", "/alerts/groups", "/events"):
        assert advice in str(world.get(f"{path}?{urlencode(query)}", expect=422))


@pytest.mark.parametrize("path", ["/alerts", "/events"])
def test_a_period_is_given_by_times_or_by_how_long_ago(world, hook, path):
    for name in "ABC":
        hook.fire(name)
        world.advance("1h")

    assert names(world, path, since="150m") == ["B", "C"]
    assert names(world, path, since="150m", until=world.at("-90m").isoformat()) == ["B"]
    assert names(world, path, until="90m", match="name!=B") == ["A"]


def test_a_hosts_open_and_resolved_alerts_come_in_one_order(world, hook):
    for name in "ABCDE":
        hook.fire(name, host="db-1")
    for name in "BD":
        hook.resolve(name, host="db-1")

    first = world.get("/alerts?host=db-1&limit=3&count=true")
    rest = world.get(f"/alerts?host=db-1&limit=3&cursor={first['next_cursor']}")

    assert [one["name"] for one in first["items"] + rest["items"]] == [*"EDCBA"]
    assert (first["total"], rest["next_cursor"]) == (5, None)


def test_an_alert_is_found_by_what_it_says_now(world, hook):
    hook.fire("A", summary="old", labels={"team": "db"})
    world.advance("1h")
    for _ in range(2):
        hook.fire("A", summary="new", labels={"team": "web"})

    assert names(world, match="new team=web") == ["A"]
    assert names(world, match="old") == names(world, match="team=db") == []
    assert world.count("/events?match=new") == 2


def test_alerts_from_before_the_upgrade_are_found(world, hook):
    hook.receipts(VARIED)
    hook.fire("B", host="db-1", summary="Changed", labels={"a\x7f": "\x7f,b"})
    searched = "SELECT search_fields, search_words FROM alerts ORDER BY id"
    written = world.sql(searched)
    world.sql("ALTER TABLE alerts DROP search_fields, DROP search_words")
    world.sql("UPDATE alembic_version SET version_num = '0013'")

    world.runtime.run(lambda tx: upgrade(tx, "0014"))

    assert world.sql(searched) == written


@pytest.mark.parametrize(("seconds", "pages"), [(0, 4), (600, 1)])
def test_a_long_search_of_events_says_where_it_stopped(world, hook, monkeypatch, seconds, pages):
    monkeypatch.setattr(event_search, "READ_AT_ONCE", 1)
    monkeypatch.setattr(event_search, "IDS_IN_A_STEP", 4)
    monkeypatch.setattr(event_search, "SECONDS_FOR_A_PAGE", seconds)
    hook.receipts([{"name": f"{'Needle' if n % 3 == 0 else 'Hay'}{n}"} for n in range(14)])

    read = [world.get("/events?match=needle&count=true")]
    while cursor := read[-1]["next_cursor"]:
        read.append(world.get(f"/events?match=needle&cursor={cursor}"))

    found = [one["name"] for page in read for one in page["items"]]
    assert found == [f"Needle{n}" for n in (12, 9, 6, 3, 0)]
    assert read[0]["total"] == 5
    assert ["searched_back_to" in page for page in read] == [True] * (pages - 1) + [False]


def test_groups_have_true_totals_and_the_worst_comes_first(world, hook):
    hook.receipts(pods(1, "db", severity="critical") + pods(7, "shop") + pods(2, "shop", "Slow"))
    hook.resolve("Slow", fingerprint="Slow-shop-0")
    world.post("/alerts/acknowledge", {"match": "pod=web-3"})

    crash, slow = world.get("/alerts/groups")["items"]
    assert (crash["labels"], crash["count"], crash["severity"]) == (
        {"name": "Crash"},
        8,
        "critical",
    )
    assert [name for name in crash["shared_labels"] if not name.startswith("peer_")] == ["cluster"]
    assert crash["acknowledged"] == 1
    assert crash["subjects"][:2] == ["db/web-0", "shop/web-6"]
    assert slow["count"] == 1

    path = "/alerts/groups?by=name,labels.namespace,team&match=crash&limit=1"
    first = world.get(path)
    last = world.get(f"{path}&cursor={first['next_cursor']}")
    assert (first["total"], first["alerts"], last["next_cursor"]) == (2, 8, None)
    [shop] = last["items"]
    assert shop["labels"] == {"name": "Crash", "labels.namespace": "shop", "labels.team": ""}
    assert len(names(world, match=shop["match"])) == shop["count"] == 7


def test_a_group_too_large_to_compare_claims_no_shared_labels(world, hook, monkeypatch):
    monkeypatch.setattr(groups, "MOST_COMPARED", 6)
    hook.receipts(pods(1, "db") + pods(7, "shop"))

    assert world.get("/alerts/groups")["items"][0]["shared_labels"] is None


def test_acknowledging_reaches_everything_that_matches(world, hook):
    hook.receipts(pods(260, "shop") + pods(2, "db"))
    wanted = {"match": "namespace=shop", "note": "on it"}

    world.post("/alerts/acknowledge", wanted, token=world.token_for("viewer"), expect=403)
    assert "status=firing" in str(world.post("/alerts/acknowledge", {"match": " "}, expect=422))
    assert world.post("/alerts/acknowledge", wanted) == {"acknowledged": 260}
    assert world.post("/alerts/acknowledge", wanted) == {"acknowledged": 0}

    notes = [alert["acknowledged_note"] for alert in world.items("/alerts")]
    assert notes == ["on it"] * 260 + [None] * 2
    audited = world.items("/audit?action=alert.acknowledge")
    assert sum(len(entry["details"]["alerts"]) for entry in audited) == 260


@pytest.mark.parametrize(
    "by", ["summary", "annotations.text", "instance", "status,kind", 'odd "%s']
)
def test_any_field_can_group(world, hook, by):
    hook.receipts(VARIED)

    found = world.get(f"/alerts/groups?{urlencode({'by': by})}")["items"]

    assert sorted(name for one in found for name in names(world, match=one["match"])) == [*"ABC"]


def test_wildcards_and_any_case_mean_the_same_in_the_database(world):
    chance = random.Random(1)
    pieces = [*"aKs1é%_ .|", ".*", ".+", r"\.", "\\\\", r"\d", r"\w", "[.]", "[a-k]", "(?:k)", "+"]
    letters = "aAkKsS1éÉ%_ .\n\\\N{KELVIN SIGN}\N{LATIN SMALL LETTER LONG S}"
    values = ["", *letters, *("".join(chance.choices(letters, k=n % 2 + 2)) for n in range(400))]
    assert as_like(r".*node-7\..+") == "%node-7._%"
    assert for_postgres("(?i)web-.*") is not None

    for _ in range(300):
        plain = "".join(chance.choices(pieces, k=chance.randint(1, 3)))
        try:
            compile_pattern(plain)
        except ValueError:
            continue
        for pattern, operator, rewrite in (
            (plain, "LIKE", as_like),
            (f"(?i){plain}", "~", for_postgres),
        ):
            if rewritten := rewrite(pattern):
                sql = f"SELECT one FROM unnest(%(values)s) AS one WHERE one {operator} %(pattern)s"
                found = [row.one for row in world.sql(sql, values=values, pattern=rewritten)]
                accepts = Matcher(field="name", op="=~", value=pattern).accepts
                assert found == list(filter(accepts, values)), pattern
