"""People, rotas, and who is on call when."""
