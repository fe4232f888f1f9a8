"""Runbooks: parameters, steps in order, and what one run of them will do."""
