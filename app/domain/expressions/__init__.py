"""CEL conditions over events."""
