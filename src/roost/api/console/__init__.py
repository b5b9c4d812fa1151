"""Serving the web console, which is built into `built/` from the sources in `console/`."""
