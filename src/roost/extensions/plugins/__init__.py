"""Plugins: MCP servers that each run in a sandbox of their own, and hear events."""
