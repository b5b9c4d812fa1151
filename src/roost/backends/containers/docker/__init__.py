"""Docker, Podman and Docker Desktop, through the Engine API."""
