"""Alerts and their episodes."""
