"""Creating, changing and deleting named configuration of any kind."""
