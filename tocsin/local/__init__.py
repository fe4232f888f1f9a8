"""`tocsin up`: every role on one machine, with private servers."""
