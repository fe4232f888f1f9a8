"""Talking to a running Tocsin, and showing its answers."""
