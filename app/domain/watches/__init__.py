"""The definitions of checks, heartbeats and monitors."""
