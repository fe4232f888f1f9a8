"""Probing targets, and raising an event when one's answer flips."""
