"""Configuring rules, and trying them on recent events."""
