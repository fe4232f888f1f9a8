"""What a probe makes of the text that a target chooses."""

from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.base.egress.policy import Refused, destination_of
from app.domain.watches.http_visit import redirect_target
from app.domain.watches.text_search import MOST_BYTES_READ, TextSearch

BASE = "https://shop.test/a/b?q=1"


@pytest.mark.parametrize(
    ("location", "target"),
    [
        ("c", "https://shop.test/a/c"),
        ("../../../c#top", "https://shop.test/c"),
        ("?page=2", "https://shop.test/a/b?page=2"),
        ("//other.test:81", "https://other.test:81"),
        ("HTTP://user:pw@other.test/a b", "http://other.test/a%20b"),
        ("\\\\other.test\\c", "https://other.test/c"),
        ("/caf\udce9", "https://shop.test/caf%E9"),
        ("https://b%C3%BCcher.test/", "https://xn--bcher-kva.test/"),
    ],
)
def test_a_location_is_read_as_a_browser_reads_it(location, target):
    assert redirect_target(BASE, location) == target


PIECES = st.sampled_from([*"/\\:@[]?#%. \t\x00ü\udce9\uff0f", "//", "http:", "file:", "a", "%C3"])


@given(st.lists(PIECES | st.text(max_size=2), max_size=12).map("".join))
def test_any_location_is_refused_or_gives_a_plain_url(location):
    with suppress(Refused):
        target = redirect_target(BASE, location)

        assert target.isascii() and target.startswith(("http://", "https://"))
        assert "@" not in target.split("/")[2].partition("?")[0]
        assert destination_of(redirect_target(BASE, target)) == destination_of(target)


def is_found(text, body, content_type, chunk_size):
    search = TextSearch(text, content_type)
    for start in range(0, len(body), chunk_size):
        if not search.read(body[start : start + chunk_size]):
            break
    return search.is_found


LETTERS = "abЖя"


@given(
    st.text(LETTERS, min_size=1, max_size=4),
    st.text(LETTERS, max_size=30),
    st.sampled_from(["utf-8", "utf-16", "utf-16-be", "koi8-r", "shift_jis", "iso-2022-jp"]),
    st.sampled_from([0, 500, 1015, 1100]),
    st.integers(1, 40),
)
def test_text_is_found_wherever_the_chunks_end(text, page, charset, padding, chunk_size):
    body = (" " * padding + page).encode(charset)

    assert is_found(text, body, f"text/html; charset={charset}", chunk_size) == (text in page)


@given(st.sampled_from(["zlib", "idna", "punycode", "undefined", "rot13"]) | st.text("xyz-\x00"))
def test_an_unknown_charset_is_read_as_utf_8(charset):
    assert is_found("é", b"\xff " + "é".encode(), f"text/plain; charset={charset}", 1)


@pytest.mark.parametrize("past_limit", [0, 1])
def test_the_search_ends_at_its_limit(past_limit):
    body = b"ok".rjust(MOST_BYTES_READ + past_limit)

    assert is_found("ok", body, "", 10_000) == (not past_limit)
