"""Finds the JSON in a post, going by its Content-Encoding, its charset and its type of form."""

import codecs
import json
import re
import zlib
from functools import lru_cache
from urllib.parse import parse_qsl

from werkzeug.http import parse_options_header
from werkzeug.sansio.multipart import Data, Epilogue, Field, File, MultipartDecoder

from app.base.errors import TooLarge, Unreadable
from app.domain.sources.body import LARGEST_BODY
from app.domain.sources.model import Post

MOST_ENCODINGS = 2
MOST_STREAMS = 256
MOST_FORM_FIELDS = 100
# If a form has one of these, its other fields do not matter.
USUAL_FIELDS = ("payload", "data", "json")

_GZIP = zlib.MAX_WBITS | 16
_WBITS = {"gzip": _GZIP, "x-gzip": _GZIP, "deflate": zlib.MAX_WBITS}
# Some clients put their charset, or a word for "as it is", in Content-Encoding.
_NOT_PACKED = {"", "identity", "none", "binary", "8bit", "utf-8", "utf8", "us-ascii", "iso-8859-1"}
# Python decodes text with these, but they are not charsets.
_NOT_CHARSETS = {"idna", "punycode", "unicode-escape", "raw-unicode-escape", "undefined", "charmap"}
# These leave the byte order to the body.
_SELF_DESCRIBED = {"", "utf-16", "utf-32"}

_STARTS_AS_JSON = re.compile(rb"(?:\xef\xbb\xbf)?\s*[{\[]")
_STARTS_AS_FORM = re.compile(rb"[\w.%+\[\]-]{1,256}=")


def content_of(post: Post) -> bytes:
    """The JSON that a post carries, in UTF-8. Bytes that its charset does not have are kept."""
    body = post.body
    if encodings := post.headers.get("Content-Encoding"):
        body = unpacked(body, encodings, LARGEST_BODY)
    media_type, charset, boundary = _declared(post.headers.get("Content-Type") or "")
    if media_type == "multipart/form-data" and not _STARTS_AS_JSON.match(body):
        return _json_among(_parts(body, boundary, charset))
    # `curl -d` declares a form whatever it sends, and lines of a log may start like one.
    is_form = media_type == "application/x-www-form-urlencoded" and _STARTS_AS_FORM.match(body)
    if is_form and b"\n{" not in body:
        return _json_among(_fields(body, charset))
    return _as_utf8(body, charset)


def unpacked(body: bytes, encodings: str, largest: int) -> bytes:
    """Stops as soon as the result passes `largest`."""
    names = [name.strip().lower() for name in encodings.split(",")]
    names = [name for name in names if name not in _NOT_PACKED]
    for name in names:
        if name not in _WBITS:
            raise Unreadable(
                f"Tocsin does not take the Content-Encoding {name[:40]!r}."
                " Use gzip or deflate, or send the body uncompressed."
            )
    if len(names) > MOST_ENCODINGS:
        raise Unreadable(f"The body is compressed {len(names)} times. Compress it once.")
    for name in reversed(names):
        body = _decompressed(body, name, largest)
    return body


def _decompressed(body: bytes, encoding: str, largest: int) -> bytes:
    content = bytearray()
    # A sender that compresses as it goes puts one stream after another.
    for _ in range(MOST_STREAMS):
        stream = zlib.decompressobj(_WBITS[encoding])
        try:
            content += stream.decompress(body, largest + 1 - len(content))
        except zlib.error as error:
            raise Unreadable(
                f"The body is not valid {encoding}: {str(error).rpartition(': ')[2]}."
                " Check that Content-Encoding says how it was compressed."
            ) from None
        if len(content) > largest:
            raise TooLarge(
                f"The body unpacks to more than {largest // 2**20} MiB."
                " Send fewer alerts in each request."
            )
        if not stream.eof:
            raise Unreadable(f"The {encoding} body is cut off. Send all of it.")
        if not (body := stream.unused_data):
            return bytes(content)
    raise TooLarge(f"The body holds more than {MOST_STREAMS} {encoding} streams. Send it as one.")


@lru_cache(maxsize=64)
def _declared(content_type: str) -> tuple[str, str, str]:
    """The media type, the charset and the boundary."""
    media_type, options = parse_options_header(content_type)
    return media_type.lower(), options.get("charset", ""), options.get("boundary", "")


def _as_utf8(content: bytes, charset: str) -> bytes:
    try:
        codec = codecs.lookup(charset).name if charset else ""
        if codec in _SELF_DESCRIBED:
            codec = json.detect_encoding(content)
        if codec in ("utf-8", "utf-8-sig"):
            return content
        if codec in _NOT_CHARSETS:
            raise LookupError
        errors = "replace" if codec.startswith("utf") else "surrogateescape"
        return content.decode(codec, errors).encode(errors="surrogateescape")
    except UnicodeError:
        raise Unreadable(f"The body is not valid {charset[:40]}. Send UTF-8.") from None
    except (LookupError, ValueError):
        raise Unreadable(
            f"Tocsin does not know the charset {charset[:40]!r}. Send UTF-8."
        ) from None


def is_utf8(content: bytes) -> bool:
    try:
        content.decode()
    except UnicodeDecodeError:
        return False
    return True


def _fields(body: bytes, charset: str) -> list[tuple[str, bytes]]:
    if body.count(b"&") >= MOST_FORM_FIELDS:
        raise _too_many_fields()
    # Latin-1 gives each byte back as it was, so that one place applies the charset.
    pairs = parse_qsl(body.decode("latin-1"), keep_blank_values=True, encoding="latin-1")
    return [(name, _as_utf8(value.encode("latin-1"), charset)) for name, value in pairs]


def _parts(body: bytes, boundary: str, charset: str) -> list[tuple[str, bytes]]:
    if not boundary:
        raise Unreadable("The form's Content-Type gives no boundary.")
    decoder = MultipartDecoder(boundary.encode())
    decoder.receive_data(body)
    decoder.receive_data(None)
    parts: list[tuple[str, str, bytearray]] = []
    try:
        while not isinstance(piece := decoder.next_event(), Epilogue):
            if isinstance(piece, Field | File):
                _, own_charset, _ = _declared(piece.headers.get("Content-Type", ""))
                parts.append((piece.name or "", own_charset or charset, bytearray()))
            elif isinstance(piece, Data):
                parts[-1][2].extend(piece.data)
            if len(parts) > MOST_FORM_FIELDS:
                raise _too_many_fields()
    except ValueError:
        raise Unreadable("The form data is malformed or cut off. Send all of it.") from None
    return [(name, _as_utf8(bytes(value), own_charset)) for name, own_charset, value in parts]


def _json_among(fields: list[tuple[str, bytes]]) -> bytes:
    holding_json = [(name, value) for name, value in fields if _STARTS_AS_JSON.match(value)]
    found = [field for field in holding_json if field[0] in USUAL_FIELDS] or holding_json
    if len(found) == 1:
        return found[0][1]
    names = ", ".join(repr(name[:40]) for name, _ in (found or fields)[:10])
    if found:
        raise Unreadable(f"Several fields of the form hold JSON: {names}. Send one, named payload.")
    raise Unreadable(
        f"The body is not JSON, and no field of its form holds JSON: {names or 'it has none'}."
        " Send JSON as the body, or in a field named payload."
    )


def _too_many_fields() -> TooLarge:
    return TooLarge(f"The form has more than {MOST_FORM_FIELDS} fields. Send the JSON alone.")
