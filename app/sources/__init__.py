"""Hooks: who may post, and how a body becomes events."""
