"""The demo's stand-in for a model. It follows fixed scripts, but acts on what the tools really return."""

from typing import Any

from sayso.demo.script import campaign, review, support
from sayso.demo.script.messages import Message


def next_message(prompt: dict[str, Any]) -> Message:
    offered = {tool["function"]["name"] for tool in prompt.get("tools", ())}
    script = campaign if "mail_merge" in offered else review if "review_content" in offered else support
    message: Message = script.next_message(prompt["messages"])
    return message
