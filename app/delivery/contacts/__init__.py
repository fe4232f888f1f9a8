"""Messages to one person. Each contact has its own order, health and retries."""
