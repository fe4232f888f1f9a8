"""What keeps two runs of one sweep from overlapping."""
