"""In a cluster: how a request gets from any server to the worker that it is for."""
