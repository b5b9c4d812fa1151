"""A sandbox's ports, served on origins of their own so that what runs there cannot act as this server."""
