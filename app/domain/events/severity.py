"""Three severities, and the words that senders use for them."""

import unicodedata
from typing import Final

INFO: Final = "info"
WARNING: Final = "warning"
CRITICAL: Final = "critical"

RANK = {INFO: 0, WARNING: 1, CRITICAL: 2}

_SPELLINGS = {
    CRITICAL: "critical crit page paging pager error err high highest fatal emergency emerg alert"
    " disaster severe urgent major panic p0 p1 sev0 sev1",
    INFO: "info information informational notice low lowest debug trace none p4 p5 sev4 sev5",
}
_SEVERITY_OF = {word: level for level, words in _SPELLINGS.items() for word in words.split()}
# The usual ones, which need no cleaning.
_PLAIN_WORDS = {*_SEVERITY_OF, WARNING, "firing", "resolved"}


def severity_of(word: str) -> str:
    return _SEVERITY_OF.get(plain_word(word), WARNING)


def is_quiet(word: str) -> bool:
    return plain_word(word) == "none"


def plain_word(word: str) -> str:
    """A keyword as people type it: in any case, in full-width letters, or ending a sentence."""
    if word in _PLAIN_WORDS:
        return word
    return unicodedata.normalize("NFKC", word).strip().rstrip(".!").lower()
