"""Backups of the database, and proof that they restore."""
