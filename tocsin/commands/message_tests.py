"""Waits for what became of test messages."""

import time

from tocsin.remote.session import Session
from tocsin.remote.terminal import Item

# Long enough for a rate limit's next slot, and then the default timeout.
TEST_PATIENCE_SECONDS = 35


def await_results(session: Session, tests: list[Item]) -> list[Item]:
    deadline = time.monotonic() + TEST_PATIENCE_SECONDS
    while any(map(_is_undecided, tests)) and time.monotonic() < deadline:
        time.sleep(0.1)
        tests = [
            session.api.get(f"/deliveries/{test['id']}") if _is_undecided(test) else test
            for test in tests
        ]
    return tests


def why_undelivered(test: Item) -> str | None:
    if test["state"] == "delivered":
        return None
    return str(test["last_error"] or "no worker has tried it yet. Run `tocsin doctor`")


def _is_undecided(test: Item) -> bool:
    # A body that is refused is followed at once by a plain one.
    is_plain_next = test["not_before"] == test["last_attempt_at"]
    return test["state"] == "pending" and (not test["attempts"] or is_plain_next)
