"""The support desk."""

import re
from typing import Any

from approvals.canonical import Number
from sayso.demo.script.messages import Message, call, exchanges, json_in, say


def next_message(messages: list[Message]) -> Message:
    """Looks the order up, proposes a refund, proposes an email about it, and sums up."""
    start = max(index for index, message in enumerate(messages) if message["role"] == "user")
    task, results = messages[start]["content"], {each.tool: each.result for each in exchanges(messages[start:])}
    said = [message["content"] for message in messages if message["role"] == "user"]
    numbers = re.findall(r"\bA-\d+", " ".join([*said, results.get("ask_person", "")]), re.IGNORECASE)
    if not numbers:
        if "ask_person" in results:
            return say("I still have no order number, so I have done nothing.")
        return call(
            "ask_person",
            "I need the order first.",
            question="Which order is this about?",
            choices=["A-17", "A-18", "A-19"],
        )
    if "look_up_order" not in results:
        return call("look_up_order", "I'll look the order up first.", order=numbers[-1].upper())
    order = json_in(results["look_up_order"])
    if not order:
        return say(f"I couldn't look up {numbers[-1]}. {results['look_up_order']}")
    if "refund" not in results:
        return _propose_refund(task, order)
    refund = json_in(results["refund"])
    if "send_email" not in results:
        return _propose_email(order, refund)
    refunded = (
        f"Refunded ${refund['refunded']:.2f} on {order['order']}." if refund else f"No refund. {results['refund']}"
    )
    emailed = results["send_email"].splitlines()[-1]
    return say(f"{refunded}\nThe email to {order['customer']}: {emailed}")


def _propose_refund(task: str, order: dict[str, Any]) -> Message:
    asked = re.search(r"\$(\d[\d,]{0,12}(?:\.\d\d)?)", task)
    amount = float(asked[1].replace(",", "")) if asked else round(order["total"] - order["refunded"], 2)
    if amount <= 0:
        return say(f"There is nothing left to refund on {order['order']}.")
    thought = f"{order['customer']} paid ${order['total']:.2f} for the {order['item']}. I propose a refund."
    return call("refund", thought, order=order["order"], amount=Number(f"{amount:.2f}"), reason=task[:200])


def _propose_email(order: dict[str, Any], refund: dict[str, Any] | None) -> Message:
    if refund:
        news = f"We have refunded ${refund['refunded']:.2f} to your card. It should arrive within five working days."
    else:
        news = "We can't make this refund. Reply to this email, and a colleague will look into it."
    name = order["customer"].split()[0]
    body = f"Hello {name},\n\nThank you for writing about your {order['item']}. {news}\n\nThe support desk"
    return call(
        "send_email",
        "Now I'll tell the customer.",
        to=order["email"],
        subject=f"Your order {order['order']}",
        body=body,
    )
