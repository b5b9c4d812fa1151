"""Sandboxes at E2B, or at any service that speaks its API."""
