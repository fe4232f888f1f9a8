"""Outbound traffic, and the one address policy that governs it."""
