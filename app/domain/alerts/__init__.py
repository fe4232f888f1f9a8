"""Alerts. Each is one episode of a problem, from its first firing to its end."""
