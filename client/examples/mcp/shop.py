"""A tiny MCP server, which knows nothing of Sayso. `desktop.json` puts the proxy in front of it."""

from mcp.server import MCPServer

shop = MCPServer("shop")
paid = {"A-17": 42.5, "B-4": 120.0}


@shop.tool()
def look_up(order: str) -> str:
    """Say how much of an order can still be refunded."""
    return f"Order {order} has {paid.get(order, 0):.2f} left."


@shop.tool()
def refund(order: str, amount: float) -> str:
    """Refund an order, in whole or in part."""
    if not 0 < amount <= paid.get(order, 0):
        return f"Nothing was refunded. {look_up(order)}"
    paid[order] -= amount
    return f"Refunded {amount:.2f} on {order}."


if __name__ == "__main__":
    shop.run()
