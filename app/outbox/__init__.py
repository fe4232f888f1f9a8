"""Messages that are owed, and their delivery."""
