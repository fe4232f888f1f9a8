"""Taking messages from the outbox, and recording each attempt."""
