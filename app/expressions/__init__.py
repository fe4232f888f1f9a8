"""CEL expressions over an event."""
