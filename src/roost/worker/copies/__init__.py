"""Active copies: filling them from the store, saving them to it, and giving up their disk space."""
