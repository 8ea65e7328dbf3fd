"""A tool that sends its approved arguments to a URL."""

import re
import time
from collections.abc import Callable
from typing import Any, Literal, Self
from urllib.parse import quote, urlencode, urlsplit

import httpx
from pydantic import Field, field_validator, model_validator

from agents.files.folder import Folder
from agents.tools.context import NotDone
from agents.tools.specs import HostedName, Timeout, ToolKind, ToolSpec
from approvals import canonical, limits
from approvals.actions.settle import Result
from approvals.errors import InvalidArguments
from approvals.inputs import Input, Text, Variable
from approvals.models import Request
from approvals.outbound import MissingSecret, check_url, client_options, describe, secret_from
from approvals.text import redacted, shortened

_PLACEHOLDER = re.compile(r"\{([^{}]*)\}")
_OWN_HEADERS = ("content-length", "content-type", "idempotency-key", "transfer-encoding")
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.ProxyError)


class _FromEnvironment(Input):
    env: Variable


class HttpSpec(ToolSpec):
    name: HostedName
    url: Text
    method: Literal["GET", "POST", "PUT", "PATCH", "DELETE"] = "POST"
    headers: dict[str, Any] = Field(default_factory=dict)
    timeout: Timeout = 30.0

    @field_validator("url")
    @classmethod
    def _placeholders_stay_in_the_path(cls, url: str) -> str:
        parts = urlsplit(url)
        if re.search("[{}]", parts.netloc + parts.query + _PLACEHOLDER.sub("", parts.path)):
            raise ValueError("a {name} may stand only in the path")
        return check_url(url)

    @field_validator("headers")
    @classmethod
    def _headers_can_be_sent(cls, headers: dict[str, Any]) -> dict[str, Any]:
        for name, value in headers.items():
            if not re.fullmatch(r"[A-Za-z0-9_-]+", name) or name.lower() in _OWN_HEADERS:
                raise ValueError(f"{name!r} can't be set")
            if not isinstance(value, str):
                _FromEnvironment.model_validate(value)
            elif not (value.isascii() and value.isprintable()) or value != value.strip():
                raise ValueError(f"the value of {name} must be one line of ASCII, with no space at either end")
        return headers

    @model_validator(mode="after")
    def _placeholders_are_arguments(self) -> Self:
        properties = self.arguments_schema().get("properties")
        for name in _PLACEHOLDER.findall(self.url):
            if isinstance(properties, dict) and name not in properties:
                raise ValueError(f"url: {{{name}}} is not one of the tool's parameters")
        return self

    @classmethod
    def protected(cls, execution: dict[str, Any]) -> dict[str, Any]:
        # Any header may be a credential, so where and how they are sent is protected with them.
        return {key: execution[key] for key in ("headers", "url", "method")} if execution["headers"] else {}


def address(execution: dict[str, Any], arguments: dict[str, Any]) -> str:
    """Each {name} takes its argument as one percent-encoded segment, which can never leave its place."""

    def segment(found: re.Match[str]) -> str:
        value = arguments.get(found[1])
        text = "" if value is None or isinstance(value, dict | list) else _plain(value)
        if text in ("", ".", ".."):  # clients and servers resolve dots, even when they are percent-encoded
            raise InvalidArguments(f"arguments.{found[1]}: it goes into a URL, so it needs a value other than . or ..")
        return quote(text, safe="")

    url = _PLACEHOLDER.sub(segment, execution["url"])
    if execution["method"] != "GET" or not arguments:
        return url
    # The URL's own parameters are the admin's, and most servers would let a later one override them.
    if fixed := arguments.keys() & httpx.URL(url).params.keys():
        raise InvalidArguments(f"arguments.{min(fixed)}: the tool's URL sets this itself.")
    listed = {key: value if isinstance(value, list) else [value] for key, value in arguments.items()}
    query = urlencode([(key, _plain(item)) for key, items in listed.items() for item in items if item is not None])
    return f"{url}{'&' if '?' in url else '?'}{query}"


def normalise(execution: dict[str, Any], arguments: dict[str, Any], folder: Folder | None) -> dict[str, Any]:
    address(execution, arguments)  # a call that could never be sent isn't worth a reviewer's time
    return arguments


def run(execution: dict[str, Any], request: Request, confirm_lease: Callable[[], None]) -> Result:
    deadline = time.monotonic() + execution["timeout"]
    # A client for each call: a kept connection may turn out dead, which would put the call in doubt.
    try:
        client = httpx.Client(timeout=execution["timeout"], **client_options(execution["url"]))
    except (ImportError, ValueError, httpx.InvalidURL) as error:
        raise NotDone(f"The server's proxy setting can't be used: {type(error).__name__}") from None
    with client:
        call, secrets = _build(client, execution, request)
        confirm_lease()
        try:
            response = client.send(call, stream=True)
        except _NEVER_SENT as error:
            raise NotDone(f"No connection could be made: {describe(error)}") from None
        except httpx.HTTPError as error:
            return Result(outcome="unknown", output=f"No answer came: {describe(error)}")
        try:
            body = redacted(_read(response, deadline), secrets)
        except httpx.HTTPError as error:
            return Result(outcome="unknown", output=f"HTTP {response.status_code}, cut short: {describe(error)}")
        finally:
            response.close()
    if response.is_success:
        return Result(outcome="succeeded", output=body)
    output = f"HTTP {response.status_code}: {shortened(body, 2000)}"
    return Result(outcome="failed" if response.is_client_error else "unknown", output=output)


def _build(client: httpx.Client, execution: dict[str, Any], request: Request) -> tuple[httpx.Request, list[str]]:
    configured = execution["headers"]
    try:
        secrets = {name: secret_from(value["env"]) for name, value in configured.items() if isinstance(value, dict)}
        headers = configured | secrets | {"Idempotency-Key": str(request.pk)}
        body = None
        if execution["method"] != "GET":
            body, headers["Content-Type"] = request.current.arguments_json.encode(), "application/json"
        url = address(execution, request.current.arguments)
        return client.build_request(execution["method"], url, headers=headers, content=body), [*secrets.values()]
    except (MissingSecret, InvalidArguments, httpx.InvalidURL) as error:
        raise NotDone(str(error)) from None


def _read(response: httpx.Response, deadline: float) -> str:
    text = ""
    for chunk in response.iter_text():
        text += chunk
        if len(text) > limits.OUTPUT_CHARACTERS:
            return text[: limits.OUTPUT_CHARACTERS - 100] + "… [shortened: the rest was not read]"
        if time.monotonic() > deadline:
            raise httpx.ReadTimeout("the body didn't end in time")
    return text


def _plain(value: Any) -> str:
    return value if isinstance(value, str) else canonical.dumps(value)


HTTP = ToolKind(HttpSpec, run, normalise)
