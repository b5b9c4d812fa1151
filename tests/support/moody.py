"""Sessions that have MCP servers."""

import json
from pathlib import Path

from tests.support import moody_server
from tests.support.chat import Chat

PUBLISHED = Path(__file__).parents[2] / ".cache/mcp-servers"


class Moody(Chat):
    """A session in a workspace that has the moody server's program."""

    def __init__(self, server):
        super().__init__(server)
        server.put(self.workspace, "moody.py", Path(moody_server.__file__).read_bytes())

    def serve(self, **servers):
        self.server.put(self.workspace, ".mcp.json", json.dumps({"mcpServers": servers}).encode())

    def start(self, *moods, **more):
        self.serve(m={"command": "python3", "args": ["moody.py", *moods], **more})

    def tool(self, name, /, **arguments):
        return self.server.tool(self.workspace, name, **arguments)

    def attempt(self, name):
        return self.server.api.post(f"/sandboxes/{self.workspace}/tools/{name}", json={})

    def status(self, name="m"):
        listed = self._get(f"/sandboxes/{self.workspace}/mcp-servers")["items"]
        return next((each for each in listed if each["name"] == name), None)

    def catalog(self):
        return self._get(f"/workspaces/{self.workspace}/catalog")

    def count(self, what):
        return len(self.sh(f"cat /tmp/{what} 2>/dev/null; true"))
