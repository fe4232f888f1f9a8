"""What a request declares about its body is honoured."""

import gzip
import hmac
import json
import zlib
from io import BytesIO
from urllib.parse import quote_from_bytes

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from werkzeug.datastructures import Headers

from app.base.errors import TooLarge, Unreadable
from app.domain.sources.body import LARGEST_BODY, parse_json
from app.domain.sources.content import content_of
from app.domain.sources.model import Post
from tests.support.bodies import sample
from tocsin.gateway import LARGE_BODY, _unpacks_large

BODY = b'{"name": "DiskFull"}'
LATIN_1 = '{"name": "Tür"}'.encode("latin-1")
GZIP = {"Content-Encoding": "gzip"}
FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data; boundary=line"


def content(body, content_type="", encoding=""):
    headers = Headers({"Content-Type": content_type, "Content-Encoding": encoding})
    return content_of(Post("token", body, headers, "127.0.0.1"))


def multipart(value, disposition='name="payload"', content_type="text/plain"):
    head = f"Content-Disposition: form-data; {disposition}\r\nContent-Type: {content_type}"
    return b"--line\r\n" + head.encode() + b"\r\n\r\n" + value + b"\r\n--line--\r\n"


def stored(world, answer):
    status, receipts = answer
    assert status == 200, receipts
    return world.get(f"/events/{receipts['events'][0]['id']}")


def test_a_gzipped_body_is_accepted(world, hook):
    assert stored(world, hook.raw(sample("generic/alert.json.gz"), GZIP))["name"] == "OomKill"


def test_every_route_unpacks_even_when_an_alert_is_invalid(world):
    hook = world.source(kind="prometheus")
    token = hook.path.rpartition("/")[2]
    paths = [hook.path, f"{hook.path}/api/v2/alerts", "/hook", "/hook/api/v2/alerts"]
    headers = {**GZIP, "Authorization": f"Bearer {token}"}

    for path in [*paths, "/api/v2/alerts"]:
        body = gzip.compress(
            json.dumps([{"labels": {"alertname": path[-20:], "n": len(path) * "n"}}]).encode()
        )
        assert world.send("POST", path, body, headers)[0] == 200, path
    mixed = gzip.compress(b'[{"labels": {}}, {"labels": {"alertname": "Kept"}}]')

    assert world.send("POST", "/api/v2/alerts", mixed, headers)[0] == 400
    assert world.count("/alerts?state=firing") == 6


def test_a_signature_covers_the_bytes_as_sent(world):
    hook, packed = world.source(require_signature=True), gzip.compress(BODY)

    def status(signed):
        digest = hmac.digest(hook.signing_secret.encode(), signed, "sha256").hex()
        return hook.raw(packed, {**GZIP, "X-Tocsin-Signature": f"sha256={digest}"})[0]

    assert (status(packed), status(BODY)) == (200, 401)


def test_the_size_limit_counts_what_is_unpacked(world, hook):
    padded = BODY.ljust(LARGEST_BODY)

    assert hook.raw(gzip.compress(padded, 1), GZIP)[0] == 200
    status, answer = hook.raw(gzip.compress(padded, 1) + gzip.compress(b" "), GZIP)

    assert (status, "unpacks to more than 16 MiB" in answer["message"]) == (413, True)
    assert world.count("/events?outcome=refused") == 1


@pytest.mark.parametrize(
    ("body", "content_type", "encoding", "cause"),
    [
        (BODY, "", "br", "Content-Encoding 'br'"),
        (BODY, "", "gzip, zstd", "Content-Encoding 'zstd'"),
        (BODY, "", "gzip", "not valid gzip"),
        (gzip.compress(BODY), "", "deflate", "not valid deflate"),
        (gzip.compress(BODY)[:-1], "", "gzip", "cut off"),
        (gzip.compress(BODY) + b"more", "", "gzip", "not valid gzip"),
        (gzip.compress(b"") * 300, "", "gzip", "more than 256 gzip streams"),
        (BODY, "", "gzip,gzip,gzip", "compressed 3 times"),
        (LATIN_1, "text/plain; charset=klingon", "", "charset 'klingon'"),
        (LATIN_1, "text/plain; charset=punycode", "", "charset 'punycode'"),
        (LATIN_1, "text/plain; charset=zlib", "", "charset 'zlib'"),
        (b"name=DiskFull&host=a", FORM, "", "no field of its form holds JSON: 'name', 'host'"),
        (b"a={}&b=[]", FORM, "", "Several fields of the form hold JSON: 'a', 'b'"),
        (b"payload={}&payload=[]", FORM, "", "Several fields"),
        (b"a=1&" * 200, FORM, "", "more than 100 fields"),
        (multipart(BODY)[:-12], MULTIPART, "", "cut off"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_refused_by_name(body, content_type, encoding, cause):
    with pytest.raises((Unreadable, TooLarge), match=cause):
        content(body, content_type, encoding)


@pytest.mark.parametrize("content_type", [FORM, MULTIPART, "text/plain", "image/png", ";;="])
def test_json_is_accepted_whatever_its_declared_type(content_type):
    body = b' {"name": "a=b&payload=[1]+%20"}'

    assert content(body, content_type) == body


@pytest.mark.parametrize("encoding", ["UTF-8", "none"])
def test_a_content_encoding_may_name_nothing_to_undo(encoding):
    body = '{"name": "Tür"}'.encode()

    assert content(body, "application/json", encoding) == body


def test_an_unknown_charset_is_refused_by_name_even_for_plain_text():
    with pytest.raises(Unreadable, match="charset 'klingon'"):
        content(b'{"name": "Door"}', "application/json; charset=klingon")


def test_a_form_may_have_other_fields_and_its_json_may_be_a_file():
    assert content(b"subject=[FIRING]&payload=" + BODY, FORM) == BODY
    assert content(b"user=p1&alert=" + BODY, FORM) == BODY
    assert content(multipart(BODY, 'name="f"; filename="a.json"'), MULTIPART) == BODY


@pytest.mark.parametrize("charset", ["utf-16-le", "utf-16-be", "utf-32-be"])
def test_the_byte_order_is_taken_from_the_body(charset):
    declared = f"application/json; charset={charset[:6]}"

    assert content(BODY.decode().encode(charset), declared) == BODY
    assert content(f"\ufeff{BODY.decode()}".encode(charset)) == BODY


def test_latin_1_gives_two_alerts_on_two_hosts(world, hook):
    headers = {"Content-Type": "application/json; charset=iso-8859-1"}

    events = [stored(world, hook.raw(sample(f"generic/latin1-{n}.json"), headers)) for n in "ab"]

    assert {event["name"] for event in events} == {"Tür offen"}
    assert len({event["host"] for event in events}) == world.count("/alerts?state=firing") == 2
    assert "\ufffd" not in str(events)


def test_an_undeclared_charset_is_noted_and_merges_no_alerts(world, hook):
    bodies = [sample(f"generic/latin1-{n}.json") for n in "ab"]

    events = [hook.send(body) for body in bodies]
    assert all("charset" in event["annotations"]["tocsin_charset"] for event in events)
    assert world.count("/alerts?state=firing") == 2

    hook.send(bodies[0].replace(b"{", b'{"status": "resolved", '))
    assert world.count("/alerts?state=firing") == 1


def test_prometheus_alerts_that_differ_in_broken_bytes_stay_apart(world):
    hook = world.source(kind="prometheus")

    for byte in (b"\xfc", b"\xe4"):
        hook.send(b'[{"labels": {"alertname": "Open", "room": "K' + byte + b'hlraum"}}]')

    assert world.count("/alerts?state=firing") == 2


def test_a_body_that_unpacks_large_is_parsed_among_the_large_ones():
    def is_large(body):
        return _unpacks_large({"HTTP_CONTENT_ENCODING": "gzip"}, BytesIO(body))

    assert is_large(gzip.compress(BODY.ljust(LARGE_BODY + 1)))
    assert not is_large(gzip.compress(BODY))
    assert not is_large(BODY)


WRAPPINGS = {
    "application/json; charset={}": lambda data, _: data,
    FORM + "; charset={}": lambda data, _: b"a=1&payload=" + quote_from_bytes(data).encode(),
    MULTIPART: lambda data, charset: multipart(data, content_type=f"text/plain; charset={charset}"),
}
PACKERS = {"gzip": gzip.compress, "deflate": zlib.compress}


@settings(max_examples=200, derandomize=True)
@given(
    st.data(),
    st.sampled_from(["utf-8", "utf-16", "utf-16-be", "latin-1", "cp1252", "koi8-r", "gb18030"]),
    st.sampled_from(sorted(WRAPPINGS)),
    st.lists(st.sampled_from(sorted(PACKERS)), max_size=2),
)
def test_any_declared_wrapping_gives_the_same_json(data, charset, content_type, encodings):
    text = data.draw(st.text(st.characters(codec=charset, min_codepoint=1)))
    encoded = json.dumps({"name": text}, ensure_ascii=False).encode(charset)
    body = WRAPPINGS[content_type](encoded, charset)
    for encoding in encodings:
        split = data.draw(st.integers(0, len(body)))
        body = PACKERS[encoding](body[:split]) + PACKERS[encoding](body[split:])

    found = content(body, content_type.format(charset), ", ".join(encodings))

    assert parse_json(found, "") == {"name": text}


@settings(max_examples=300, derandomize=True)
@given(st.data(), st.sampled_from([FORM, MULTIPART, "a/b"]), st.sampled_from(["", "gzip"]))
def test_a_damaged_request_is_read_or_refused_and_never_crashes(data, media_type, encoding):
    charset = data.draw(st.sampled_from(["", "utf-7", "utf-16", "iso2022_jp", "big5", "a\0"]))
    body = data.draw(st.sampled_from([multipart(BODY), b"payload=" + BODY, BODY]))
    body = gzip.compress(body, mtime=0) if encoding else body
    start = data.draw(st.integers(0, len(body)))
    body = body[:start] + data.draw(st.binary(max_size=8)) + body[start + 4 :]

    try:
        found = content(body, f"{media_type}; charset={charset}", encoding)
    except Unreadable as refusal:
        assert len(str(refusal)) > 20
    else:
        assert isinstance(found, bytes)
