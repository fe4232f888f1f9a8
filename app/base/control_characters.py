"""Characters that must not reach a reader as they are."""

import re

# Control codes other than tab and line feed, those that reverse the text after them, and halves
# of a surrogate pair.
CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# What a program prints to colour its text or move the cursor.
TERMINAL_CODES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
