"""Users, tokens, roles and the audit trail."""
