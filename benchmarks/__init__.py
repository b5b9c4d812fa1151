"""Roost's speed and size, measured through HTTP beside the least that the same work can cost."""
