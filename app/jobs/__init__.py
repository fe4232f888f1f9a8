"""Starting, approving and running jobs."""
