from pathlib import Path

import pytest

CONFIG = """
sources: [{name: prod, kind: generic}]
channels: [{name: pager, kind: pagerduty, routing_key_ref: TOCSIN_SECRET_KEY}]
runbooks:
- {name: restart, steps: [{name: go, kind: shell, argv: ["true"], require_approval: %s}]}
rules: [{name: mend, when: "true", action: {kind: runbook, runbook: restart}, hold_pages: true}]
tests:
- name: holding
  timeline:
  - {event: {name: Down, severity: critical}, expect: {messages: [%s]}}
"""


@pytest.mark.parametrize(
    ("needs_approval", "at_once", "later"),
    [
        (False, "", "{at: 5m, expect: {messages: [pager]}}"),
        (False, "", "{at: 1m, fail: mend, expect: {messages: [pager]}}"),
        (False, "", "{at: 1m, event: {name: Down, status: resolved}, expect: {messages: []}}"),
        (True, "pager", "{at: 5m, expect: {messages: []}}"),
    ],
)
def test_a_held_page_counts_when_it_leaves(offline, needs_approval, at_once, later):
    Path("all.yaml").write_text(f"{CONFIG % (needs_approval, at_once)}  - {later}\n")
    assert "1 passed" in offline("config test all.yaml")


@pytest.mark.parametrize(("name", "at_once"), [("Down", ""), ("Other", "pager")])
def test_a_run_that_skips_all_its_work_holds_no_page(offline, name, at_once):
    Path("all.yaml").write_text(CONFIG % (f"false, when: event.name == '{name}'", at_once))
    assert "1 passed" in offline("config test all.yaml")
