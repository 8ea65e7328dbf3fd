import pytest

from agents.providers import client
from tests.support.cast import configure, fresh, pending, start, work
from tests.support.services import free_port
from tests.support.upstream import completion


def finished():
    run = start()
    work()
    return fresh(run)


def provider(url, **more):
    configure(providers=[{"name": "local", "base_url": url, **more}])


@pytest.mark.parametrize(
    ("turn", "cause"),
    [
        ((502, "<html>Bad   gateway</html>"), "answered 502: <html>Bad gateway</html>"),
        ((200, "<html>Sign in</html>"), "not a chat completion"),
        ((200, {"choices": []}), "not a chat completion"),
        ((200, {"error": {"message": "overloaded"}}), "overloaded"),
        ((200, "[" * 100_000), "not a chat completion"),
        (completion(text="Half a sen", finish="length"), "cut off"),
        (completion(finish="content_filter"), "finish_reason: content_filter"),
        (completion(text="Half a sen", finish="error"), "finish_reason: error"),
        (completion(finish="tool_calls"), "finish_reason: tool_calls"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_reply_fails_the_run_with_its_cause(model, turn, cause):
    model.turns = [turn]
    run = finished()
    assert run.status == "failed"
    assert cause in run.error


def test_a_provider_that_is_down_is_named(model):
    provider(f"http://127.0.0.1:{free_port()}/v1")
    assert "The call to the provider local failed: ConnectError" in finished().error


def test_a_reply_over_the_limit_is_refused(model, monkeypatch):
    monkeypatch.setattr(client, "REPLY_BYTES", 50)
    assert "over the limit" in finished().error


def test_the_key_is_sent_and_never_shown(model, monkeypatch):
    provider(f"{model.url}/v1/", api_key_env="TEST_KEY")
    assert finished().error == "The environment variable TEST_KEY is not set for the server."
    monkeypatch.setenv("TEST_KEY", "sk-very-secret\n")
    model.turns = [(401, {"error": {"message": "Wrong key: sk-very-secret"}})]
    assert finished().error.endswith("401: Wrong key: [secret]")
    assert (model.prompts[0].path, model.prompts[0].headers["Authorization"]) == (
        "/v1/chat/completions",
        "Bearer sk-very-secret",
    )


def test_a_conversation_that_cannot_fit_is_not_sent(model):
    configure(models=[{"name": "small", "provider": "local", "model": "s-1", "context_tokens": 50}])
    assert "no longer fits the 50 tokens" in finished().error
    assert model.prompts == []


@pytest.mark.both_databases
def test_odd_text_and_missing_usage_are_stored_as_what_they_are(model):
    model.turns = [{"choices": [{"message": {"content": [{"type": "text", "text": "a\0b\ud800"}]}}], "usage": None}]
    run = finished()
    step = run.steps.last()
    assert (run.output, step.input_tokens, step.cost_picodollars) == ("a\ufffdb\ufffd", None, None)


def test_arguments_sent_as_an_object_keep_their_numbers(model):
    calls = '[{"function": {"name": "refund", "arguments": {"order": "A", "amount": 42.50}}}]'
    model.turns = [(200, f'{{"choices": [{{"message": {{"tool_calls": {calls}}}}}]}}')]
    assert pending(start())[0].current.arguments_json == '{"amount":42.50,"order":"A"}'
