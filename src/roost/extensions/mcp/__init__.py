"""Roost as an MCP client."""
