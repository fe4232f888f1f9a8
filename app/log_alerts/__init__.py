"""Log lines that start with ALERT:."""
