from datetime import UTC, datetime, timedelta

from hypothesis import given, settings
from hypothesis import strategies as st

from app.domain.events.model import Event
from app.domain.matching.index import Index, Term
from app.domain.policies.silence import OPERATORS, Matcher, Silence, SilenceSet

NOW = datetime(2030, 1, 1, tzinfo=UTC)
WORDS = st.sampled_from(["", "a", "b", "ab", "é"])
MATCHERS = st.builds(
    Matcher,
    field=st.sampled_from(["name", "host", "labels.x", "labels.y.z", "annotations.x"]),
    op=st.sampled_from(OPERATORS),
    value=WORDS | st.sampled_from(["a.*", "a|b", ".*", ".+", "(?i)A"]),
)
MAPS = st.dictionaries(st.sampled_from(["x", "y.z"]), WORDS.filter(bool))


def event_with(**fields):
    return Event(source="s", kind="k", status="firing", severity="info", **{"name": "", **fields})


@settings(max_examples=300)
@given(
    st.lists(st.lists(MATCHERS, max_size=3), max_size=6),
    st.builds(event_with, name=WORDS, host=WORDS, labels=MAPS, annotations=MAPS),
)
def test_the_index_finds_what_a_full_scan_finds(matcher_lists, event):
    silences = [
        Silence(n, m, NOW, NOW + timedelta(hours=n + 1)) for n, m in enumerate(matcher_lists)
    ]

    matching = [silence for silence in silences if silence.matches(event)]

    assert SilenceSet(silences).active_for(event, NOW) == (matching[-1] if matching else None)


def test_an_item_is_filed_under_its_rarest_clause():
    common = (Term("labels.env", "prod"),)
    index = Index(
        [(n, [common, (Term("host", f"^web-{n}$", is_pattern=True),)]) for n in range(99)]
    )

    assert index.candidates(event_with(host="web-7", labels={"env": "prod"})) == [7]
