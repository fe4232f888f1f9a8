"""Whether a state, severity or outcome is good or bad news, for whatever shows it in colour."""

_WORDS = {
    "bad": "critical firing failed timed_out interrupted abandoned refused down unavailable lost"
    " problem failing",
    "warn": "warning pending awaiting_approval capped cooldown delayed late",
    "good": "resolved succeeded delivered approved notified ok up active gained worked",
    "info": "info queued running acknowledged silenced inhibited scheduled shadow",
}
_TONES = {word: tone for tone, words in _WORDS.items() for word in words.split()} | {
    "gave up": "bad",
    "not received": "bad",
}


def tone(word: object) -> str:
    return _TONES.get(str(word), "plain")
