"""What a job does, and the states that it can be in."""
