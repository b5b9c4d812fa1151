"""Working in a sandbox, by speaking to its guest. Nothing here knows how the guest was started."""
