"""A screen in a sandbox, which a person and an agent share."""
