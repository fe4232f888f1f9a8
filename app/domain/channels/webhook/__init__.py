"""The bodies that a webhook can send."""
