"""A sandbox's one way out: a proxy in the worker, which judges each connection and dials it itself."""
