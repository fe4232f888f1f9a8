"""Probing targets."""
