"""The default backend: Linux namespaces, set up by bubblewrap. It needs no daemon, no image and no root."""
