"""Finding the few rules and silences that could apply to an event."""
