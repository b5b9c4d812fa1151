"""Private networks that a workspace can join. Each is another way for the worker to dial."""
