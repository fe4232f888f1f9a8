"""Configuration as YAML files: reading, comparing, applying and exporting."""
