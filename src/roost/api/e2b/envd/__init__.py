"""What E2B's SDKs expect of envd, the daemon on a sandbox's port 49983."""
