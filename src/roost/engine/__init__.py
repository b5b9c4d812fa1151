"""Sessions, runs, and the loop in which a model works in a workspace."""
