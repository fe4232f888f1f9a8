"""The webhook channel, and the bodies that it can send."""
