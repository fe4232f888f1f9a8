"""A result history: one letter for each of the latest results, oldest first."""

LONGEST_STRIP = 60

RESULT_OF_LETTER = {"u": "up", "d": "down", "?": "unknown"}
LETTER_OF = {result: letter for letter, result in RESULT_OF_LETTER.items()}


def extended(strip: str, result: str) -> str:
    return (strip + LETTER_OF[result])[-LONGEST_STRIP:]


def results_in(strip: str) -> list[str]:
    return [RESULT_OF_LETTER[letter] for letter in strip]
