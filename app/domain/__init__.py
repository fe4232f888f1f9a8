"""What things are: events, alerts, channels, rules and jobs. No database, network or process."""
