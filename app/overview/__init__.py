"""What needs attention, and what has been going on, read quickly at any size."""
