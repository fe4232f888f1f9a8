"""Decodes text that should be read even if its declared charset is wrong."""

import codecs

# As in browsers. The servers that declare the first two usually mean Windows-1252.
_READ_AS = {"ascii": "cp1252", "iso8859-1": "cp1252", "utf-16": "utf-16-le", "utf-32": "utf-32-le"}
# Python has codecs by these names, but no page or log is written in them.
_NOT_CHARSETS = {"punycode", "unicode-escape", "raw-unicode-escape", "utf-7"}
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def codec_for(declared: str | None, start: bytes) -> str:
    """A byte order mark decides, then the declared charset. Without either it is UTF-8."""
    for mark, codec in _BYTE_ORDER_MARKS.items():
        if start.startswith(mark):
            return codec
    try:
        codec = codecs.lookup(declared or "utf-8").name
        # This fails for a codec that does not make text, such as zlib.
        b"text".decode(codec, "replace")
    except (LookupError, ValueError):
        return "utf-8"
    return "utf-8" if codec in _NOT_CHARSETS else _READ_AS.get(codec, codec)
