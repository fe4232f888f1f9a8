"""Silences, which always expire."""
