"""Sandboxes that are containers. There is one backend, over several engines."""
