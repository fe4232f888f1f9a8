"""Built-in conditions on Tocsin and its platform."""
