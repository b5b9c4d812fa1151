"""The public models: what the HTTP API accepts and returns, and the client with it."""
