import pytest

from tests.support.cast import file, fresh, pending, refund_of, report, start, take, vote
from tests.support.upstream import call

WHO = [None, "nobody", "root", "other-bot", "audrey", "ana", "bot"]


def test_each_page_checks_the_role(model, browse):
    model.turns = [[call("refund", refund_of(1))]]
    run = start()
    [request] = pending(run)
    expected = {
        "GET /": [302, 403, 302, 200, 200, 200, 200],
        f"GET /requests/{request.pk}": [302, 403, 403, 404, 200, 200, 200],
        f"POST /requests/{request.pk}/decision": [302, 403, 403, 403, 403, 422, 403],
        f"POST /requests/{request.pk}/resolution": [302, 403, 403, 403, 403, 422, 403],
        "GET /runs": [302, 403, 403, 200, 200, 200, 200],
        "GET /runs/new": [302, 403, 403, 200, 403, 403, 200],
        f"GET /runs/{run.pk}": [302, 403, 403, 404, 200, 200, 200],
        f"POST /runs/{run.pk}/cancel": [302, 403, 403, 404, 403, 403, 302],
    }
    found = {route: [browse(who).generic(*route.split()).status_code for who in WHO] for route in expected}
    assert found == expected
    assert str(request.pk) not in browse("other-bot").get("/").text


def test_a_decision_needs_a_post_with_its_csrf_token(browse):
    request, ana = file(), browse("ana", enforce_csrf_checks=True)
    path, form = f"/requests/{request.pk}/decision", {"decision": "approve", "revision": 1}
    assert (ana.get(path, form).status_code, ana.post(path, form).status_code) == (405, 403)
    assert fresh(request).status == "pending"


@pytest.mark.parametrize("path", ["/", "/accounts/password/set/", "/nothing", "/api/v1/requests"])
def test_every_answer_has_a_strict_content_security_policy(browse, path):
    policy = browse("ana").get(path)["Content-Security-Policy"]
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy


def test_text_stays_text(browse):
    request = file({"<i>": "<script>alert(1)</script>\u202e"}, summary="<img src=x>")
    for path in ("/", request.get_absolute_url()):
        html = browse("ana").get(path).text
        assert not any(raw in html for raw in ("<script>alert", "<img src=x", "<i>", "\u202e"))
    assert "U+202E" in html


def test_case_20_an_edit_in_a_form_keeps_its_types(browse):
    request = file()
    edited = '{"big":18446744073709551615,"list":[1,"2"],"no":false,"none":null,"price":42.50}'
    browse("ana").post(f"/requests/{request.pk}/decision", {"decision": "approve", "revision": 1, "arguments": edited})
    assert (fresh(request).status, fresh(request).current.arguments_json) == ("approved", edited)


@pytest.mark.parametrize("edited", ['{"amount": 4O}', "null", "", "[]"])
def test_a_bad_edit_approves_nothing_and_is_shown_again(browse, edited):
    request = file()
    form = {"decision": "approve", "revision": 1, "arguments": edited, "comment": "My reason"}
    response = browse("ana").post(f"/requests/{request.pk}/decision", form)
    assert response.status_code in (400, 422)
    assert "My reason" in response.text
    assert fresh(request).status == "pending"


def test_the_loser_of_a_race_is_told_who_won(browse):
    request = vote(file(), by="ben")
    response = browse("ana").post(f"/requests/{request.pk}/decision", {"decision": "reject", "revision": 1})
    assert (response.status_code, "already approved by ben" in response.text) == (409, True)


def test_an_unknown_is_shown_and_settled(browse):
    request, ana = report(take(vote(file())), "unknown"), browse("ana")
    assert "It did not happen" in ana.get(request.get_absolute_url()).text
    ana.post(f"/requests/{request.pk}/resolution", {"outcome": "failed", "comment": "No payout."})
    assert (fresh(request).status, fresh(request).resolved_by) == ("failed", "ana")


def test_a_form_sent_twice_starts_one_run(model, browse):
    form = {"assistant": "support", "task": "Hello", "key": "one"}
    assert len({browse("bot").post("/runs/new", form)["Location"] for _ in range(2)}) == 1
