"""Archives as trees of the store, and back. No name in an archive ever reaches the host's file system.

`tarfile` and `zipfile` are not used. Between them they read headers of any size into memory, take damage for
the end of an archive, round times, cannot write holes, and do not keep a zip's names as bytes.
"""
