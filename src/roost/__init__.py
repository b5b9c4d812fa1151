"""Roost: isolated, persistent workspaces for AI agents."""
