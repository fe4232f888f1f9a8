"""Senders, and how their bodies become events."""
