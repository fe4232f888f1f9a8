"""Rule tests and backtests: the same decisions, made in memory."""
