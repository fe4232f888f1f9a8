"""Runs of runbooks. A run is a job of the kind `runbook`, and its steps are jobs too."""
