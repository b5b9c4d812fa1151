"""Posts events to a URL, signed as the Standard Webhooks convention has it."""

import base64
import hmac
import json
import os
import time
from typing import Any

import httpx2
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError

config = json.loads(os.environ["PLUGIN_CONFIG"])
key = base64.b64decode(config["secret"].removeprefix("whsec_"))
http = httpx2.AsyncClient(timeout=15)
server = MCPServer("webhook")


@server.tool()
async def on_event(event: dict[str, Any], ctx: Context) -> None:
    """Roost brings an event again until this succeeds, so no queue is needed here."""
    if event["type"] not in config["events"]:
        return
    workspace = ctx.request_context.meta["roost/workspace"]
    body = json.dumps(
        {"type": event["type"], "timestamp": event["time"], "workspace": workspace, "data": event}
    )
    # The id is the same in each attempt, so the receiver can tell a repeat.
    message_id, now = f"{workspace['id']}_{event['seq']}", str(int(time.time()))
    signature = hmac.digest(key, f"{message_id}.{now}.{body}".encode(), "sha256")
    headers = {
        "content-type": "application/json",
        "webhook-id": message_id,
        "webhook-timestamp": now,
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }
    try:
        response = await http.post(config["url"], content=body, headers=headers)
    except httpx2.HTTPError as error:
        raise ToolError(f"the receiver cannot be reached: {error!r}") from error
    if not response.is_success:
        raise ToolError(f"the answer was {response.status_code}: {response.text[:200]}")


server.run()
