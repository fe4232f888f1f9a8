"""What people do with runbooks: configure them, start them, and read their runs."""
