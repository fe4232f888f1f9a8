"""Periodic work, single-flight and fenced."""
