"""Messages in the outbox, with their retries and rate limits."""
