"""Approvals: a person's word before a job may start."""
