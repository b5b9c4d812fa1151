"""E2B's API: its control plane, and what its SDKs expect to find listening in a sandbox."""
