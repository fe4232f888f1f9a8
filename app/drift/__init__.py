"""Drift: what a dry run found, as events."""
