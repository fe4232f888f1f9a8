import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.domain.sources.tags import read_tags

SHAPES = [
    dict,
    lambda tags: [list(pair) for pair in tags.items()],
    lambda tags: [f"{name}:{text}" for name, text in tags.items()],
    lambda tags: [f"{name}={text}" for name, text in tags.items()],
    lambda tags: ", ".join(f"{name}: {text}" for name, text in tags.items()),
    lambda tags: " ".join(f"{name}={text}" for name, text in tags.items()),
    lambda tags: [{"Key": name, "Value": text} for name, text in tags.items()],
    lambda tags: [{"name": name, "value": text, "id": 1} for name, text in tags.items()],
    lambda tags: json.dumps([{"tag": name, "value": text} for name, text in tags.items()]),
]
TAGS = st.dictionaries(st.text("abé._-", min_size=1), st.text("xyü/:=1", min_size=1), max_size=5)
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(" ,:=ab[", max_size=6),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["key", "value", "a"]), inner)
    ),
    max_leaves=6,
)


@settings(max_examples=200, derandomize=True)
@given(TAGS, st.sampled_from(SHAPES))
def test_every_shape_gives_the_same_labels(tags, shape):
    assert read_tags(shape(tags)) == (tags, [])


@settings(max_examples=300, derandomize=True)
@given(ANY_JSON)
def test_an_entry_becomes_a_label_or_is_reported_unless_its_value_is_null(entry):
    tags, unread = read_tags([entry])

    assert tags or unread == [entry] or "null" in json.dumps(entry)
    assert all(name and isinstance(text, str) and text for name, text in tags.items())


@pytest.mark.parametrize(
    ("value", "tags", "unread"),
    [
        ("prod, os:Mac OS X", {"prod": "true", "os": "Mac OS X"}, []),
        (["team:a", "team:b", "team:a"], {"team": "a,b"}, []),
        ([{"team": "db"}, {"name": "prod"}], {"team": "db", "prod": "true"}, []),
        ([["a", 1], ["b", 1, 2], 7, ":c"], {"a": "1"}, [["b", 1, 2], 7, ":c"]),
        ([{"key": "a", "values": [1]}], {}, [{"key": "a", "values": [1]}]),
        (True, {}, [True]),
    ],
)
def test_unusual_tags(value, tags, unread):
    assert read_tags(value) == (tags, unread)


def test_a_scripts_tags_are_labels_and_its_labels_win(world, hook):
    hook.fire(tags=["team:db", "env:dev", "severity:critical", ["x"] * 3], labels={"env": "prod"})

    [alert] = world.items("/alerts")
    assert {"team": "db", "env": "prod"}.items() <= alert["labels"].items()
    assert alert["severity"] == "critical"
    assert alert["annotations"]["tocsin_unread"].startswith("tags: left out")
