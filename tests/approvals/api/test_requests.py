import json
from uuid import uuid4

import pytest

from approvals.models import Request, Token
from tests.support.cast import configure, external_tool, file, refund_of, report, rule, take, vote

pytestmark = pytest.mark.both_databases

REFUND = {"tool": "refund", "arguments": refund_of(100)}


def problem(response):
    assert response["Content-Type"] == "application/problem+json"
    assert response.json()["status"] == response.status_code
    return response.status_code, response.json()["type"].removeprefix("urn:sayso:problem:")


def test_an_outside_agents_whole_way(api):
    created = api("bot", "POST /requests", REFUND | {"reference": "T-1"})
    assert created.status_code == 201
    expected = {"kind": "action", "tool": "refund", "facts": {}, "revision": 1, "status": "pending", "run": None}
    assert created.json().items() >= expected.items()
    path = f"/requests/{created.json()['id']}"
    api("ana", f"POST {path}/decisions", {"decision": "approve", "revision": 1, "arguments": refund_of(40)})
    assert api("bot", f"POST {path}/claim").json()["arguments"] == refund_of(40)
    assert problem(api("bot", f"POST {path}/claim", {})) == (409, "not-claimable")
    assert api("bot", f"POST {path}/result", {"outcome": "unknown"}).json()["status"] == "unknown"
    assert api("ana", f"POST {path}/resolution", {"outcome": "succeeded", "comment": "Seen."}).status_code == 200
    assert problem(api("bot", f"POST {path}/result", {"outcome": "failed"})) == (409, "conflicting-result")


def test_numbers_come_back_as_written(api):
    response = api("bot", "POST /requests", '{"tool": "t", "arguments": {"b": 42.50, "a": 18446744073709551615}}')
    assert response.json()["arguments_json"] == '{"a":18446744073709551615,"b":42.50}'
    assert b'"arguments":{"a":18446744073709551615,"b":42.50}' in response.content


def test_a_megabyte_of_arguments_works_even_when_escaped(api):
    text = "é" * (512 * 1024)
    assert (
        api("bot", "POST /requests", json.dumps({"tool": "t", "arguments": {"a": text}})).json()["arguments"]["a"]
        == text
    )


def test_arguments_at_the_depth_limit_work(api):
    rule("review", "args.a == 1")
    body = '{"tool": "t", "arguments": ' + '{"a":' * 64 + "1" + "}" * 65
    assert api("bot", "POST /requests", body).status_code == 201


def test_an_idempotency_key_answers_200_and_then_409(api):
    key = {"Idempotency-Key": "k"}
    first, again = (api("bot", "POST /requests", REFUND, **key) for _ in range(2))
    assert (first.status_code, again.status_code, again.json()["id"]) == (201, 200, first.json()["id"])
    assert problem(api("bot", "POST /requests", REFUND | {"summary": "x"}, **key)) == (409, "idempotency-key-reused")


def test_a_question_needs_only_a_summary(api):
    question = api("bot", "POST /requests", {"kind": "question", "summary": "Which?", "reference": None}).json()
    assert question["tool"] is None
    body = {"decision": "answer", "revision": 1, "answer": ["A-17"]}
    assert api("ana", f"POST /requests/{question['id']}/decisions", body).json()["answer"] == ["A-17"]


@pytest.mark.parametrize(
    ("body", "status", "cause", "detail"),
    [
        ("{", 400, "malformed-json", "line 1"),
        ('{"tool": "t", "arguments": {"a": 1, "a": 2}}', 400, "malformed-json", "twice"),
        ("[" * 100_000, 400, "too-deep", "64"),
        ("[]", 422, "invalid-input", "object"),
        (None, 422, "invalid-input", "body"),
        ({"tool": "t"}, 422, "invalid-input", "arguments"),
        ({"tool": "t", "arguments": []}, 422, "invalid-input", "arguments"),
        ({"tool": "a\u202eb", "arguments": {}}, 422, "invalid-input", "tool"),
        (REFUND | {"expires": 5}, 422, "invalid-input", "did you mean expires_in"),
        (REFUND | {"expires_in": 1e300}, 422, "invalid-input", "expires_in"),
        (REFUND | {"summary": "a\0"}, 422, "invalid-input", "NUL"),
        (REFUND | {"metadata": {"a": "x" * 70_000}}, 413, "too-large", "metadata"),
        ({"tool": "t", "arguments": {"a": "x" * 2_100_000}}, 413, "too-large", "2,097,152"),
        ({"tool": "refund", "arguments": {"order": "A"}}, 422, "invalid-arguments", "amount"),
        ({"tool": "t", "arguments": {}, "parameters": {"type": 5}}, 422, "invalid-schema", "type"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_input_gets_a_problem_that_names_its_cause(api, body, status, cause, detail):
    external_tool()
    response = api("bot", "POST /requests", body)
    assert problem(response) == (status, cause)
    assert detail in response.json()["detail"]
    assert not Request.objects.exists()


@pytest.mark.parametrize("query", ["status=nope", "limit=201", "limit=0", "run=7", "cursor=x", f"cursor={2**70}"])
def test_a_bad_filter_is_refused(api, query):
    response = api("ana", f"GET /requests?{query}")
    assert problem(response) == (422, "invalid-input")
    assert response.json()["detail"].startswith(query.split("=")[0])


def test_routes_that_do_not_exist_answer_with_problems_too(api):
    assert problem(api("bot", "GET /nothing")) == (404, "not-found")
    assert problem(api("bot", f"GET /requests/{uuid4()}")) == (404, "not-found")
    assert problem(api("ana", f"POST /requests/{uuid4()}/decisions", {"decision": "reject", "revision": 1}))[0] == 404
    assert problem(api("bot", "DELETE /requests")) == (405, "wrong-method")


def test_the_list_pages_without_gaps_and_filters(api):
    ids = [str(file().pk) for _ in range(5)]
    vote(Request.objects.get(pk=ids.pop(2)))
    seen, cursor = [], ""
    while cursor is not None:
        page = api("ana", f"GET /requests?status=pending&run=&limit=2&cursor={cursor}").json()
        seen, cursor = seen + [item["id"] for item in page["items"]], page["next"]
    assert seen == ids


def test_a_requester_lists_only_its_own(api):
    file()
    assert api("other-bot", "GET /requests").json() == {"items": [], "next": None}


ROUTES = {
    "GET /requests/{}": (file, None),
    "POST /requests/{}/decisions": (file, {"decision": "approve", "revision": 1}),
    "POST /requests/{}/claim": (lambda: vote(file()), {}),
    "POST /requests/{}/result": (lambda: take(vote(file())), {"outcome": "succeeded"}),
    "POST /requests/{}/resolution": (lambda: report(take(vote(file())), "unknown"), {"outcome": "failed"}),
    "POST /requests/{}/cancel": (file, {}),
    "POST /requests/{}/reveal": (file, {}),
}
WHO = [None, "nobody", "root", "other-bot", "audrey", "ana", "bot"]


@pytest.mark.parametrize(
    ("route", "statuses"),
    [
        ("GET /requests/{}", [401, 403, 403, 404, 200, 200, 200]),
        ("POST /requests/{}/decisions", [401, 403, 403, 404, 403, 200, 403]),
        ("POST /requests/{}/claim", [401, 403, 403, 404, 403, 403, 200]),
        ("POST /requests/{}/result", [401, 403, 403, 404, 403, 403, 200]),
        ("POST /requests/{}/resolution", [401, 403, 403, 404, 403, 200, 403]),
        ("POST /requests/{}/reveal", [401, 403, 403, 404, 200, 200, 200]),
        ("POST /requests/{}/cancel", [401, 403, 403, 404, 403, 403, 200]),
    ],
)
def test_each_route_checks_the_role(api, route, statuses):
    make, body = ROUTES[route]
    assert [api(username, route.format(make().pk), body).status_code for username in WHO] == statuses


def test_a_token_is_stored_hashed_and_dies_with_its_user(api):
    header = api("bot", "GET /requests").request["HTTP_AUTHORIZATION"]
    assert header.removeprefix("Bearer ") not in str(list(Token.objects.values()))
    assert api(None, "GET /requests", Authorization=header).status_code == 200
    configure(users=[{"username": "bot", "roles": ["requester"], "active": False}])
    assert problem(api(None, "GET /requests", Authorization=header)) == (401, "unauthenticated")


def test_a_browser_session_is_no_token(browse):
    assert browse("ana").get("/api/v1/requests").status_code == 401
