"""Secrets that people store through Tocsin."""
