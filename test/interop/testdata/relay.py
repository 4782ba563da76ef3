"""Does what relay.mjs does, with the official Python client."""

import json
import os
import sys

import anyio
from mcp import ClientSession, McpError, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client


def transport():
    if "MCP_COMMAND" not in os.environ:
        return streamable_http_client(os.environ["WRIT_MCP_URL"])
    command, *args = json.loads(os.environ["MCP_COMMAND"])
    return stdio_client(StdioServerParameters(command=command, args=args, env=dict(os.environ)))


async def request(session, method, params):
    steps = []

    async def on_progress(progress, total, message):
        steps.append({"progress": progress, "total": total} | ({"message": message} if message else {}))

    methods = {
        "tools/list": session.list_tools,
        "tools/call": lambda: session.call_tool(**params, progress_callback=on_progress),
        "resources/list": session.list_resources,
        "resources/templates/list": session.list_resource_templates,
        "resources/read": lambda: session.read_resource(**params),
        "prompts/list": session.list_prompts,
        "prompts/get": lambda: session.get_prompt(**params),
    }
    try:
        result = await methods[method]()
    except McpError as failure:
        return {"error": {"code": failure.error.code, "message": failure.error.message}, "progress": steps}
    return {"result": result.model_dump(mode="json", by_alias=True, exclude_none=True), "progress": steps}


async def main():
    async with transport() as (read, write, *_), ClientSession(read, write) as session:
        await session.initialize()
        async for line in anyio.wrap_file(sys.stdin):
            print(json.dumps(await request(session, **json.loads(line))), flush=True)


anyio.run(main)
