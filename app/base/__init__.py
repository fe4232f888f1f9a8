"""Small helpers that know nothing about alerts."""
