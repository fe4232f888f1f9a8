"""What people and timers do to alerts: acknowledging, silencing, escalating and expiring."""
