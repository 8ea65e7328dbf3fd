"""What can go wrong in a call to a provider, sorted by what to do about it."""

import json
import re
from enum import Enum, auto
from typing import Any

from approvals.text import shortened, storable


class Fault(Enum):
    PASSING = auto()  # try again later
    RATE = auto()  # the same, and the provider's other calls wait too
    TOO_LONG = auto()  # try again with less
    KEY = auto()
    MODEL = auto()
    QUOTA = auto()
    ADDRESS = auto()
    OTHER = auto()
    REPLY = auto()  # the model answered, but not usably, so no other model is asked in its place


class ProviderError(Exception):
    """The message is fit to show as the cause of a failed run."""

    def __init__(self, message: str, fault: Fault = Fault.OTHER, retry_after: float = 0) -> None:
        super().__init__(message)
        self.fault, self.retry_after = fault, retry_after


# Providers agree on little but the status, so these look in the whole body. Gemini says "quota" of a rate limit too.
_QUOTA = re.compile(
    r"insufficient[_ ](quota|balance|credits|funds)|credit balance|billing_(hard_limit|not_active)|余额不足"
)
_TOO_LONG = re.compile(
    r"context[_ ](length|size|window)|maximum context|(prompt|input|messages?) (is |are )?too long|"
    r"too many (input )?tokens|token count.{0,40}exceeds|reduce the length|request too large"
)
_MODEL = re.compile(r"model_not_found|unknown model|(invalid|not a valid) model|model.{0,120}(not found|not exist)")
_KEY = re.compile(r"api[_ ]key.{0,20}(not valid|invalid)|invalid[_ ]api[_ ]key")


def fault_of(status: int, body: str) -> Fault:
    text = body[:20_000].lower()
    if status == 402 or _QUOTA.search(text):
        return Fault.QUOTA
    if status in (401, 403) or _KEY.search(text):
        return Fault.KEY
    if status == 429 and "request too large" not in text:  # which no wait would mend
        return Fault.RATE
    if status == 413 or _TOO_LONG.search(text):
        return Fault.TOO_LONG
    if _MODEL.search(text):
        return Fault.MODEL
    if status in (404, 405) or 300 <= status < 400:
        return Fault.ADDRESS
    return Fault.PASSING if status >= 500 or status in (408, 409) else Fault.OTHER


def error_inside(document: Any) -> ProviderError | None:
    """Of a reply or a chunk that came with a 200."""
    error = document.get("error") or (document if document.get("object") == "error" else None)
    if not error:
        return None
    code = str(error.get("code")) if isinstance(error, dict) else ""
    is_invalid = isinstance(error, dict) and error.get("type") == "invalid_request_error"
    text = json.dumps({"error": error}, default=str, ensure_ascii=False)
    fault = fault_of(int(code) if re.fullmatch(r"[45][0-9][0-9]", code) else 400 if is_invalid else 500, text)
    return ProviderError(f"reported an error: {error_message(text)}", fault)


def error_message(body: str) -> str:
    try:
        document = json.loads(body)
        document = document[0] if isinstance(document, list) else document
        error = document.get("error") or document.get("detail") or document
        text = str(error["message"] if isinstance(error, dict) else error)
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError):
        text = body[:5000]
        if text.lstrip().startswith("<"):
            title = re.search(r"(?is)<title>(.*?)</title>", text)
            text = f"a web page, saying: {title[1] if title else re.sub(r'<[^<>]*>', ' ', text)}"
    return storable(shortened(" ".join(text.split()), 500)) or "(empty)"
