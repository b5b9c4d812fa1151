"""Use a workspace's tools as an MCP host would. It makes the workspace `mcp-example` if there is none."""

import asyncio
import os

from mcp import Client, StdioServerParameters

ROOST = StdioServerParameters(command="roost", args=["mcp", "mcp-example", "--create"], env=dict(os.environ))


async def main():
    async with Client(ROOST) as client:
        print("Tools:", *(tool.name for tool in (await client.list_tools()).tools))
        for tool, arguments in [
            ("write", {"path": "answer.py", "content": "print(6 * 9)\n"}),
            ("edit", {"path": "answer.py", "old_string": "9", "new_string": "7"}),
            ("exec", {"command": "python answer.py"}),
        ]:
            result = await client.call_tool(tool, arguments)
            print(f"{tool}: {result.content[0].text}")


asyncio.run(main())
