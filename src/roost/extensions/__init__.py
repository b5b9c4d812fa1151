"""What a workspace or its operator adds to the agent: each yields tools, or listens."""
