"""Maintenance windows: silences that come round by the clock."""
