from dataclasses import dataclass
from decimal import Decimal
from typing import Self

from agents.models import Model, Step


def picodollars(model: Model, input_tokens: int, output_tokens: int) -> int:
    """Exact: a price has six decimals, and is per million tokens."""
    return int((model.input_price * input_tokens + model.output_price * output_tokens).scaleb(6))


def dollars(amount: int) -> Decimal:
    return Decimal(f"{Decimal(amount).scaleb(-12).normalize():f}")


@dataclass(frozen=True)
class Usage:
    input_tokens: int
    output_tokens: int
    cost: Decimal

    @classmethod
    def of(cls, steps: list[Step]) -> Self:
        return cls(
            sum(step.input_tokens or 0 for step in steps),
            sum(step.output_tokens or 0 for step in steps),
            dollars(sum(step.cost_picodollars or 0 for step in steps)),
        )
