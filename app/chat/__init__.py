"""Threads in chat, and the buttons of the Slack app."""
