"""The Python client. `aio` is written by hand, and `scripts/unasync` derives `sync` from it."""
