"""Workspace records and their event logs."""
