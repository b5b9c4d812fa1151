"""What callers ask of a workspace's history: snapshots, differences, going back, forks and archives."""
