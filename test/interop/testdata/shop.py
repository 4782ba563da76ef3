"""A FastMCP server with the kinds of tool that people write. It prints its URL."""

import logging
import socket
from datetime import date
from typing import Literal

import uvicorn
from fastmcp import Context, FastMCP
from fastmcp.exceptions import ToolError
from fastmcp.tools.tool import ToolResult
from fastmcp.utilities.types import Image
from pydantic import BaseModel

logging.disable()
shop = FastMCP("shop")


class Line(BaseModel):
    sku: str
    count: int = 1
    gift: bool | None = None


class Quote(BaseModel):
    lines: list[Line]
    total: float
    due: date


@shop.tool(title="Get a quote", annotations={"readOnlyHint": True, "openWorldHint": False})
def quote(customer: str, lines: list[Line], speed: Literal["slow", "fast"], day: date, ctx: Context, note: str | None = None) -> Quote:
    """Prices some lines."""
    return Quote(lines=lines, total=sum(line.count for line in lines) * 9.5, due=day)


@shop.tool(annotations={"title": "Add to the basket", "destructiveHint": False})
async def add(sku: str, ctx: Context) -> list[str]:
    """Adds to the session's basket, and returns it."""
    basket = [*(await ctx.get_state("basket") or []), sku]
    await ctx.set_state("basket", basket)
    return basket


@shop.tool
def number(after: int) -> int:
    """Gives the next number."""
    return after + 1


@shop.tool
def nothing() -> None:
    pass


@shop.tool(output_schema=None)
def config(name: str) -> ToolResult:
    """Gives the text of a file, which may look like JSON."""
    files = {"plain": '{"b": 1.0, "a": "<é🎉>"}', "twice": '{"a": 1, "a": 2}', "deep": "[" * 99 + "]" * 99, "cut": '["\\ud83c"]'}
    return ToolResult(content=files[name], meta={"shop/file": {"name": name, "page": 1}})


@shop.tool
def logo() -> Image:
    """Gives a picture."""
    return Image(data=b"\x89PNG\r\n\x1a\n\x00\xff", format="png")


@shop.tool
async def count(ctx: Context) -> str:
    """Counts the stock."""
    for done in (1, 2):
        await ctx.report_progress(done, 2, f"shelf {done}")
        await ctx.debug("counted a shelf")
    return "12 chairs"


@shop.tool
def cancel(order: str) -> str:
    """Cancels an order."""
    raise ToolError(f"There is no order {order}.")


@shop.tool
def track(order: str) -> str:
    """Says where an order is."""
    raise ToolError(f"There is no order {order}.")


@shop.resource("shop://hours", mime_type="application/json")
def hours() -> str:
    """When the shop is open."""
    return '{"from": 9, "to": 17}'


@shop.resource("shop://items/{sku}")
def item(sku: str) -> str:
    """One item."""
    return f"Item {sku}"


@shop.prompt
def apology(customer: str, tone: str = "warm") -> str:
    """Asks for an apology."""
    return f"Write a {tone} apology to {customer}."


listener = socket.create_server(("127.0.0.1", 0))
# The slash is one too many, so the server redirects.
print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp/?tenant=a", flush=True)
uvicorn.Server(uvicorn.Config(shop.http_app(), log_level="error")).run(sockets=[listener])
