"""The daemon inside each sandbox.

It runs on the sandbox's own Python, 3.9 or later, with the standard library alone. What `main` imports is
the cold start and the idle memory of every sandbox, so operations are imported on first use, and the modules
on that path do without `json`, `re`, `enum`, `signal`, `socket`, `threading` and `typing`.
"""
