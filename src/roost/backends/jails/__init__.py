"""Sandboxes made of this machine's namespaces and programs, whichever program sets them up."""
