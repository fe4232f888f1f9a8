"""The web console. It calls the same services as the API."""
