"""Backups, retention, and the list of every sweep."""
