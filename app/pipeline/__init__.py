"""The one path from events to alerts and messages."""
