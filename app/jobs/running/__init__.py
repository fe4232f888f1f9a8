"""A job's processes, files and output."""
