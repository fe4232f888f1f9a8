"""Tocsin timed beside its peers, on loopback."""
