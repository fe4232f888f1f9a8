"""Configuration files: reading, checking and writing YAML."""
