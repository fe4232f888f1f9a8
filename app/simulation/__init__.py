"""The real decisions, run in memory: rule tests and backtests."""
