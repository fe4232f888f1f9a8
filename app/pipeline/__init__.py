"""The only code that writes alerts: lock, load, decide, write."""
