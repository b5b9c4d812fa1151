"""Making runtimes, and making workspaces from them."""
