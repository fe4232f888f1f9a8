"""What a runbook leaves on its alert: a hold on the pages, and evidence."""

from datetime import datetime, timedelta

import msgspec

USUAL_HOLD = timedelta(minutes=5)
LONGEST_HOLD = "30m"
# An alert keeps the evidence of this many steps, the latest ones.
MOST_EVIDENCE = 5
# In characters, and in lines, from the end of a step's output.
LONGEST_EVIDENCE = 1500
MOST_EVIDENCE_LINES = 20
# A hold remembers this many steps, the latest ones.
MOST_TRIED = 10

# An alert does not expire this soon after its hold, or its pages would be dropped or closed unread.
OPEN_AFTER_HOLD = timedelta(minutes=5)

TIME_RAN_OUT = "the time ran out"
WENT_QUIET = "the alert is no longer being sent, which does not show that it is fixed"


class PageHold(msgspec.Struct, kw_only=True, gc=False):
    """An alert has one at most, so nothing can make its pages wait twice."""

    # The runs that the pages wait for. Empty if none could start.
    run_ids: list[int]
    # Such as "runbook restart".
    waits_for: str
    until: datetime
    # The alert's severity at the start. A rise above it ends the hold.
    rank: int
    # Such as "restart succeeded", for each step that has ended or is running.
    tried: list[str] = []
    # Why it is over. The pages leave at `until` even if nothing has set this yet.
    ending: str | None = None
    # The sender resolved the alert in time.
    has_worked: bool = False
    # Set if an acknowledgement ended it. The pages then wait until that has ended too.
    acknowledged_by: str | None = None

    def is_on(self, now: datetime) -> bool:
        return self.ending is None and now < self.until

    @property
    def line_for_chat(self) -> str:
        return f"Tocsin tries {self.waits_for} before it pages anyone."

    @property
    def line_for_page(self) -> str:
        why = self.ending or TIME_RAN_OUT
        if not self.run_ids:
            return f"This page did not wait for {self.waits_for}: {why}."
        tried = f" Tried: {', '.join(self.tried)}." if self.tried else ""
        then = f"but {why}"
        if self.acknowledged_by is not None:
            then = f"and then for {self.acknowledged_by}, whose acknowledgement has ended"
        return f"This page waited for {self.waits_for}, {then}.{tried}"

    @property
    def line_for_resolve(self) -> str:
        tried = ", ".join(self.tried) or "no step had ended"
        return f"No one was paged. It resolved during {self.waits_for}: {tried}."


class Evidence(msgspec.Struct, kw_only=True, gc=False):
    """The end of a step's redacted output."""

    runbook: str
    step: str
    # How the step ended.
    state: str
    job_id: int
    text: str
    attached_at: datetime

    @property
    def heading(self) -> str:
        return f"Output of step {self.step} (runbook {self.runbook})"


class RunNews(msgspec.Struct, kw_only=True, gc=False):
    """What a run tells its alert."""

    run_id: int
    tried: str | None = None
    # What the hold may have said of that step until now.
    outdated: str | None = None
    evidence: Evidence | None = None
    # Set if the pages must not wait for this run any longer.
    setback: str | None = None

    def add_to(
        self, hold: PageHold | None, evidence: list[Evidence] | None
    ) -> list[Evidence] | None:
        """Updates the alert's hold, and returns its evidence."""
        if self.tried and hold is not None and self.run_id in hold.run_ids:
            kept = [one for one in hold.tried if one != self.outdated]
            hold.tried = [*kept, self.tried][-MOST_TRIED:]
        return [*(evidence or ()), self.evidence][-MOST_EVIDENCE:] if self.evidence else evidence


def end_of(text: str, longest: int = LONGEST_EVIDENCE) -> str:
    """The last lines that fit. An ellipsis shows that something was left out."""
    whole = text.rstrip().lstrip("\n")
    kept = "\n".join(whole[-longest:].split("\n")[-MOST_EVIDENCE_LINES:])
    return kept if kept == whole else f"…{kept}"
