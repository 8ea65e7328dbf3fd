"""The support desk's tools. They are ordinary Python tools, and change the demo's own tables."""

from decimal import Decimal
from typing import Annotated, Any

from django.db import transaction
from pydantic import Field

from sayso.demo.models import Email, Order
from sayso.tools import NotDone


def look_up_order(order: str) -> dict[str, Any]:
    """Look up an order by its number, such as A-17."""
    found = _order(order)
    return {
        "order": found.id,
        "customer": found.customer,
        "email": found.email,
        "item": found.item,
        "total": float(found.total),
        "refunded": float(found.refunded),
    }


def refund(order: str, amount: Annotated[float, Field(gt=0, multiple_of=0.01)], reason: str) -> dict[str, Any]:
    """Refund part or all of an order, in dollars, to the customer's card."""
    with transaction.atomic():
        found = _order(order)
        found.refunded += Decimal(str(amount))
        if found.refunded > found.total:
            raise NotDone(f"That would refund ${found.refunded:.2f} of an order of ${found.total}.")
        found.save()
    return {"order": found.id, "refunded": amount, "refunded_in_all": float(found.refunded)}


def send_email(to: Annotated[str, Field(pattern=r"^[^@\s]+@[^@\s]+$", max_length=254)], subject: str, body: str) -> str:
    """Send an email to a customer."""
    Email.objects.create(to=to, subject=subject, body=body)
    return f"Sent to {to}."


def _order(number: str) -> Order:
    if found := Order.objects.filter(id__iexact=number).first():
        return found
    raise NotDone(f"There is no order {number}.")
