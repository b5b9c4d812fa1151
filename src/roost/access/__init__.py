"""Who may do what: scoped tokens, and secrets."""
