"""The role that owns workspaces: it starts their sandboxes when they are needed, and sees them out."""
