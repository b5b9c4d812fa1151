"""Archives as trees of the store, and back. No name in an archive ever reaches the host's file system."""
