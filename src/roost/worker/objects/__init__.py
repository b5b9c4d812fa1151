"""Mounts of S3 prefixes. Each is a folder beside the copy, filled at a start and written back at a flush."""
