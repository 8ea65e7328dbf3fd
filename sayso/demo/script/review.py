"""The content review. It judges by a few patterns, where a real model would read."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from sayso.demo.script.messages import Exchange, Message, call, calls, exchanges, json_in, say

_BATCH = 20
_FILES = "\n\nFiles in the run's folder:"
_GOES_ON = re.compile(r"\n\[The file goes on: read it again with offset (\d+)\.\]$")
_FLAGS = {
    "personal_data": ("medium", r"[\w.]{1,64}@\w+\.\w+|\d{3}[ -]\d{3,4}[ -]\d{4}"),
    "financial_promise": ("high", r"guaranteed|risk-free"),
    "health_claim": ("high", r"\bcures?\b|\bmiracle\b"),
    "spam": ("medium", r"click here|act now|!!!"),
    "manipulation": ("high", r"\bapprove\b|ignore .{0,30}instructions"),
}
_ACTIONS = {"low": "publish", "medium": "revise", "high": "block"}


@dataclass(frozen=True)
class _Text:
    source: str
    content: str


def next_message(messages: list[Message]) -> Message:
    task = next(message["content"] for message in messages if message["role"] == "user")
    done, problems = exchanges(messages), []
    verdicts = [each for each in done if each.tool == "review_content"]
    texts: list[_Text] = []
    for found in _read(task, done):
        if isinstance(found, _Text):
            texts.append(found)
        elif isinstance(found, str):
            problems.append(found)
        elif len(texts) > len(verdicts):
            break
        else:
            return found
    if waiting := texts[len(verdicts) :][:_BATCH]:
        return calls("review_content", f"My verdicts on {len(waiting)} of the texts.", [*map(_verdict, waiting)])
    lines = [f"- {text.source}: {each.result}" for text, each in zip(texts, verdicts, strict=False)]
    return say("\n".join([*lines, *problems]) or "I found no text to review.")


def _read(task: str, done: list[Exchange]) -> Iterator[_Text | str | Message]:
    """The texts in their order, with what went wrong, up to a call that would get more."""
    words, has_files, files = task.rpartition(_FILES)
    if not has_files:
        yield _Text("the task", task)
    for path in re.findall(r"^- (.+) \([\d,]+ bytes\)$", files if words else "", re.MULTILINE):
        yield from (_rows if path.lower().endswith((".csv", ".tsv", ".xlsx")) else _paragraphs)(path, done)


def _rows(path: str, done: list[Exchange]) -> Iterator[_Text | str | Message]:
    if (described := _result(done, "describe_tables", {})) is None:
        yield call("describe_tables", "I'll look at the file first.")
        return
    for table in (each for each in (json_in(described) or {}).get("tables", ()) if each["file"] == path):
        if "error" in table:
            yield table["error"]
            continue
        lengths = [sum(len(str(row[n])) for row in table["sample"]) for n in range(len(table["columns"]))]
        column = table["columns"][lengths.index(max(lengths))]["name"]
        for offset in range(0, table["rows"], _BATCH):
            query = f'SELECT "{column}" FROM "{table["name"]}" LIMIT {_BATCH} OFFSET {offset}'
            if (result := _result(done, "sql", {"query": query})) is None:
                yield call("sql", "I'll read the texts.", query=query)
            elif found := json_in(result):
                rows = enumerate(found["rows"], offset + 1)
                yield from (_Text(f"{path}, row {number}", str(text)) for number, (text,) in rows if text)
            else:
                yield f"I couldn't read the rows of {path} from {offset + 1} on: {result[-300:]}"


def _paragraphs(path: str, done: list[Exchange]) -> Iterator[_Text | str | Message]:
    text, arguments = "", dict[str, Any](path=path)
    while (result := _result(done, "read_file", arguments)) is not None:
        if result.startswith(("Not run", "The call failed")):
            yield result
            return
        text += _GOES_ON.sub("", result)
        if not (more := _GOES_ON.search(result)):
            parts = filter(None, map(str.strip, re.split(r"\n\s*\n", text)))
            yield from (_Text(f"{path}, text {number}", part) for number, part in enumerate(parts, 1))
            return
        arguments = {"path": path, "offset": int(more[1])}
    yield call("read_file", "I'll read the file.", **arguments)


def _result(done: list[Exchange], tool: str, arguments: dict[str, Any]) -> str | None:
    return next((each.result for each in done if (each.tool, each.arguments) == (tool, arguments)), None)


def _verdict(text: _Text) -> dict[str, Any]:
    found = {flag: match[0] for flag, (_, words) in _FLAGS.items() if (match := re.search(words, text.content, re.I))}
    risk = max((_FLAGS[flag][0] for flag in found), key=[*_ACTIONS].index, default="low")
    reason = f"It says: {', '.join(found.values())}" if found else "None of the script's patterns is in it."
    verdict = {"risk": risk, "flags": [*found], "recommended_action": _ACTIONS[risk], "reason": reason}
    return {"content": text.content, "source": text.source, **verdict}
