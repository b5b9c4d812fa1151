"""Tools, and the one dispatcher that every call passes."""
