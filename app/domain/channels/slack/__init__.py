"""The parts of the Slack kind."""
