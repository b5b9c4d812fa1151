"""Many processes on one database: who is there, who owns what, and how that changes hands."""
