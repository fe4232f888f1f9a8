"""Rules: which events cause which action, within which guardrails."""
