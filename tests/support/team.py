"""A scripted planner, critic and executors."""

import json
import re

from agents.models import Run
from tests.support.cast import refund_of
from tests.support.upstream import call, completion


class Team:
    """An executor does what its sub-task says: `refund N` proposes one, `fail` gives up, and anything else is done."""

    def __init__(self, upstream):
        self.plans, self.verdicts, self.heard = [], [], []  # the last plan and the last verdict are given for ever
        upstream.on_prompt = self._reply

    def told(self, role):
        return [text for heard_by, text, _ in self.heard if heard_by == role]

    def settings(self, role):
        return {(p["model"], p.get("temperature"), p.get("max_tokens")) for by, _, p in self.heard if by == role}

    def _reply(self, prompt):
        messages = prompt.json["messages"]
        text = "\n".join(message["content"] or "" for message in messages)
        role = re.match(r"(?:You (?:are the|write the final) (\w+))?", text)[1] or "executor"
        self.heard.append((role, text, prompt.json))
        if role == "executor":
            return self._work(re.search("Your sub-task: (.*)", text)[1], any(m["role"] == "tool" for m in messages))
        script = {"planner": self.plans, "critic": self.verdicts or [[]], "answer": ["Merged."]}[role]
        reply = script.pop(0) if len(script) > 1 else script[0]
        return completion(text=reply if isinstance(reply, str) else json.dumps(reply))

    def _work(self, subtask, has_called):
        if (amount := re.search(r"refund (\d+)", subtask)) and not has_called:
            return [call("refund", refund_of(int(amount[1])))]
        if "ask" in subtask.split() and not has_called:
            return [call("ask_person", {"question": "May I?"})]
        return completion(text="FAILED: no way" if "fail" in subtask else f"did {subtask}")


def subtasks_of(run):
    return [(each.task, each.status) for each in Run.objects.filter(tree=run.pk, place__gt="").order_by("created_seq")]
