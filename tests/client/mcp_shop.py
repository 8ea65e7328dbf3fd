"""The example's server over stdio, with tools that only a test would want."""

import os
import runpy
from pathlib import Path

from mcp.server.mcpserver import Context

shop = runpy.run_path(str(Path(__file__).parents[2] / "client/examples/mcp/shop.py"))["shop"]


@shop.tool()
async def environment(context: Context) -> dict[str, str]:
    await context.notify_tools_changed()
    return dict(os.environ)


@shop.tool()
def crash() -> None:
    os._exit(1)


print("A greeting, which is not protocol.", flush=True)
shop.run()
