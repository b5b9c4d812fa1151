"""Reading what a workspace declares."""
