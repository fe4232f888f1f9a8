"""Silences, maintenance windows, inhibitions and escalations."""
