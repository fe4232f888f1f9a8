"""Alerts that Tocsin finds by itself: checks, heartbeats and monitors."""
