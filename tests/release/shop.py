"""The tool and the model behind the data folders that releases wrote. Those folders name this module, so it stays."""

from tests.support.cast import refund_of
from tests.support.team import Team
from tests.support.upstream import call, completion

IN_DOUBT = 13


def refund(order: str, amount: int) -> str:
    """Refunds an order."""
    if amount == IN_DOUBT:
        raise ConnectionError("The bank hung up.")
    return f"Refunded {amount} on {order}."


def play_the_models(upstream):
    """`team` plans two refunds. `desk` makes the call that its task names, and then repeats what it was told."""
    Team(upstream).plans.append(["refund 61", "refund 62"])
    as_a_team = upstream.on_prompt
    upstream.on_prompt = lambda prompt: as_a_team(prompt) if prompt.json["model"] == "team" else _at_the_desk(prompt)


def _at_the_desk(prompt):
    messages = prompt.json["messages"]
    if results := [message["content"] for message in messages if message["role"] == "tool"]:
        return completion(text=f"Told: {results[-1]}")
    verb, subject, *_ = next(message["content"] for message in messages if message["role"] == "user").split()
    if verb == "Refund":
        return [call("refund", refund_of(int(subject)))]
    if verb == "Read":
        return [call("read_file", {"path": subject})]
    return [call("ask_person", {"question": "May I?"})]
