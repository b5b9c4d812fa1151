"""E2B's code interpreter: cells that run in a sandbox's kernels."""
