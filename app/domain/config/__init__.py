"""The whole configuration at one revision."""
