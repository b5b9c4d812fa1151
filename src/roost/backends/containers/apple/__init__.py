"""Apple's `container` program. Written from the source of its release 1.2.2, and never run against it."""
