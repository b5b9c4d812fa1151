"""Holding a scoped token to its scope. The admin's requests never come here."""
