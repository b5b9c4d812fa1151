"""The client and its handles, a module for each resource."""
