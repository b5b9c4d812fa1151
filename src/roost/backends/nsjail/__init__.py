"""Jails that nsjail sets up."""
