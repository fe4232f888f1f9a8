"""Sound documents with a part or two made wrong. They reach deeper than random ones do."""

from copy import deepcopy

from hypothesis import strategies as st

AWKWARD = [
    *(None, True, 0, -1, 2**31, 2**63, 10**30, 1.5, 1e308, [], {}, [[]], [None], [{}], {"": ""}),
    *("", " ", "\0", "\ud800", "é😀", "a" * 5000, "null", "%s %(x)s {x}", "(", "[", "*", "../.."),
    *("0", "0ms", "99999999d", "1e999", "NaN", "٣", "0 0 31 2 *", "24:00", "http://[", "a:99999"),
    *("0001-01-01T00:00:00+14:00", "9999-12-31T23:59:59-12:00", "2027-02-30T00:00:00Z"),
]


def places_in(value, path=()):
    """The path of each value within it."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*path, key)
            yield from places_in(value[key], (*path, key))


@st.composite
def damaged(draw, sound):
    document = deepcopy(draw(st.sampled_from(sound)))
    for _ in range(draw(st.integers(1, 2))):
        if not (places := list(places_in(document))):
            break
        *way, last = draw(st.sampled_from(places))
        parent = document
        for key in way:
            parent = parent[key]
        if draw(st.integers(0, 9)) == 9:
            del parent[last]
        else:
            parent[last] = deepcopy(draw(st.sampled_from(AWKWARD)))
    return document
