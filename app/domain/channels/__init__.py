"""Where messages go, and how each service wants them."""
