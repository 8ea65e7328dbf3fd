import json

import pytest

from sayso_client import Client, ConfigurationError
from sayso_client._connection import Connection, find

A, B, C = (f"https://{name}.example.com" for name in "abc")
SAVED = {"default": "a", "connections": {"a": {"url": A, "token": "for-a"}, "b": {"url": f"{B}/", "token": "for-b"}}}


@pytest.fixture
def found(saved_file, monkeypatch):
    saved_file.write_text(json.dumps(SAVED))

    def found(url=None, token=None, connection=None, **variables):
        for name, value in variables.items():
            monkeypatch.setenv(f"SAYSO_{name}", value)
        return find(url, token, connection)

    return found


@pytest.mark.parametrize(
    ("given", "url", "token"),
    [
        ({}, A, "for-a"),
        ({"CONNECTION": "b"}, B, "for-b"),
        ({"URL": f"{A}/"}, A, "for-a"),
        ({"URL": C, "TOKEN": "for-c\n", "CONNECTION": "b"}, C, "for-c"),
        ({"URL": C, "TOKEN": "for-c", "connection": "b"}, B, "for-b"),
        ({"URL": C, "TOKEN": "for-c", "url": A}, A, "for-a"),
        ({"URL": "broken", "url": f"{B}/sayso/", "token": "mine"}, f"{B}/sayso", "mine"),
        ({"TOKEN": "for-c", "url": C}, C, "for-c"),
    ],
)
def test_arguments_come_before_the_environment_and_that_before_the_file(found, given, url, token):
    assert found(**given) == Connection(url, token)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"url": C}, f"no token for {C}"),
        ({"URL": "http://a.example.com"}, "no token for http://a"),
        ({"url": A, "connection": "b"}, f"'b' is for {B}"),
        ({"URL": C, "TOKEN": "for-c", "url": B}, f"no token for {B}"),
        ({"TOKEN": "for-c"}, "no address"),
        ({"CONNECTION": "z"}, "no connection named 'z'. It has: a, b"),
        ({"URL": "localhost:8000"}, "SAYSO_URL: it must be an address"),
        ({"url": "http://a..example.com"}, "url: it must be an address"),
        ({"url": "http://example.com:99999"}, "url: it must be an address"),
        ({"url": "https://ana:for-c@example.com"}, "can't have a user"),
        ({"URL": C, "TOKEN": "Bearer for-c"}, "SAYSO_TOKEN: it must be one word"),
    ],
)
def test_a_token_goes_only_to_its_own_address_and_errors_never_quote_it(found, given, cause):
    with pytest.raises(ConfigurationError, match=cause) as caught:
        found(**given)
    assert "for-" not in str(caught.value)


@pytest.mark.parametrize("text", ["{", "[]", '{"connections": {}}', '{"default": "a", "connections": {"a": {}}}'])
def test_a_broken_file_is_named(saved_file, text):
    saved_file.write_text(text)
    with pytest.raises(ConfigurationError, match=r"client\.json"):
        find(None, None, None)


def test_the_file_is_in_the_users_configuration_folder(monkeypatch, tmp_path):
    monkeypatch.delenv("SAYSO_CLIENT_CONFIG")
    monkeypatch.setenv("HOME", str(tmp_path))
    for variable, folder in [("", tmp_path / ".config"), (str(tmp_path), tmp_path)]:
        monkeypatch.setenv("XDG_CONFIG_HOME", variable)
        with pytest.raises(ConfigurationError, match=f"{folder}/sayso/client.json doesn't exist.*sayso connect"):
            find(None, None, None)


def test_a_saved_connection_reaches_the_server(running_gate, saved_file):
    connections = {"bot": {"url": running_gate.url, "token": running_gate.tokens["bot"]}}
    saved_file.write_text(json.dumps({"default": "bot", "connections": connections}))
    assert Client().propose("allowed", {}).status == "approved"


@pytest.mark.parametrize("setting", [{"timeout": None}, {"poll_seconds": 0}, {"lease_seconds": 1e9}, {"verify": False}])
def test_a_bad_setting_is_named(setting):
    with pytest.raises(ConfigurationError, match=next(iter(setting))):
        Client(**setting)
