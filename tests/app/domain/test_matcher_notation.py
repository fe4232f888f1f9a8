import random

import pytest

from app.base.errors import Invalid
from app.domain.matching.names import TEXT_FIELDS
from app.domain.policies.matcher_notation import read_matcher, read_matchers, write_matchers

SHOP = ("labels.namespace", "=", "shop")
URGENT = ("severity", "=~", "critical|warning")


def word(text):
    return ("text", "contains", text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", []),
        ('namespace="shop",severity=~"critical|warning"', [SHOP, URGENT]),
        ("{ namespace = 'shop', severity =~ `critical|warning`, }", [SHOP, URGENT]),
        ("namespace=shop\nseverity=~critical|warning", [SHOP, URGENT]),
        ('Down{namespace="shop"}', [("name", "=", "Down"), SHOP]),
        ("alertname!=Down", [("name", "!=", "Down")]),
        ("labels.name=web labels.namespace=shop", [("labels.name", "=", "web"), SHOP]),
        ('"team name"!~"a b"', [("labels.team name", "!~", "a b")]),
        ("team= namespace=shop", [("labels.team", "=", ""), SHOP]),
        (
            r'host=~"db\d\\.lan" host=~a{1,3}',
            [("host", "=~", r"db\d\.lan"), ("host", "=~", "a{1,3}")],
        ),
        (r'C:\Users namespace=shop "is full"', [word(r"C:\Users"), SHOP, word("is full")]),
        ("диск can't", [word("диск"), word("can't")]),
    ],
)
def test_prometheus_matchers_and_free_words_are_read(text, expected):
    assert [tuple(matcher.values()) for matcher in read_matchers(text)] == expected


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ('team="db', "Close the quote"),
        ('team="db"x', "Close the quote"),
        ("team==db", "The operators are"),
        ("=db", "Put a name"),
        ('""', "nothing between"),
    ],
)
def test_a_mistake_says_what_to_write(text, advice):
    with pytest.raises(Invalid, match=advice):
        read_matchers(text)


def test_a_matcher_on_its_own_needs_no_quotes():
    assert read_matcher("summary=Disk full, again")["value"] == "Disk full, again"


def test_what_is_written_can_be_typed_back():
    chance = random.Random(1)
    pieces = [*"aZ9 ,=!~{}\"'`\\\n\t\x1b.дß\u2028\U000e0001", "labels.", "alertname", "u0041", "n"]

    def text(shortest):
        return "".join(chance.choices([*pieces, *TEXT_FIELDS], k=chance.randint(shortest, 4)))

    def matcher():
        if chance.random() < 0.2:
            return {"field": "text", "op": "contains", "value": text(1)}
        field = chance.choice([*TEXT_FIELDS[:2], f"labels.{text(1)}", f"annotations.{text(1)}"])
        return {"field": field, "op": chance.choice(["=", "!=", "=~", "!~"]), "value": text(0)}

    for _ in range(3000):
        matchers = [matcher() for _ in range(chance.randint(1, 3))]
        assert read_matchers(write_matchers(matchers)) == matchers
        assert read_matcher(write_matchers(matchers[:1])) == matchers[0]
