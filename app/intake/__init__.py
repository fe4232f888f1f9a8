"""Receiving posts from senders."""
