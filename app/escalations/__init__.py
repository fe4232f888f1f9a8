"""Reminders and further channels for alerts that no one has taken on."""
