"""People, rotas, overrides and calendar feeds."""
