from django.contrib.auth.hashers import make_password

from approvals.actions.credentials import issue_link
from approvals.actions.people import set_password
from approvals.actors import OPERATOR
from approvals.models import AuditEntry, User

PASSWORD = "a long enough phrase"


def link(username="ana"):
    return f"/accounts/link/{issue_link(username, actor=OPERATOR)}"


def actions_of(username):
    return list(AuditEntry.objects.filter(actor=username).order_by("seq").values_list("action", flat=True))


def test_a_link_signs_in_once(browse):
    path, first, second = link(), browse(None), browse(None)
    assert first.head(path).status_code == 405
    assert first.get(path, follow=True).context["user"].username == "ana"
    assert second.get(path).status_code == 403
    assert second.get("/").status_code == 302


def test_a_link_is_short_lived(browse, later):
    path = link()
    later(minutes=15, seconds=1)
    assert browse(None).get(path).status_code == 403


def test_a_first_user_link_is_dead_once_there_is_a_user(browse):
    secret = issue_link(None, actor=OPERATOR)
    assert browse(None).post(f"/accounts/first/{secret}", {"username": "eve", "password": PASSWORD}).status_code == 403
    assert browse(None).get(f"/accounts/link/{secret}").status_code == 403


def test_a_user_sets_a_password_and_signs_in_with_it_all_on_the_record(browse):
    client = browse(None)
    client.get(link())
    assert client.get("/accounts/password/change/", follow=True).request["PATH_INFO"] == "/accounts/password/set/"
    client.post("/accounts/password/set/", {"password1": PASSWORD, "password2": PASSWORD})
    assert client.get("/accounts/password/change/").status_code == 200
    client.post("/admin/logout/")
    client.post("/accounts/logout/")
    assert client.post("/accounts/login/", {"login": "ana", "password": "wrong"}).status_code == 200
    assert client.post("/accounts/login/", {"login": "ana", "password": PASSWORD})["Location"] == "/"
    assert actions_of("ana") == [
        "user.link_used",
        "user.signed_in",
        "user.password_set",
        "user.signed_out",
        "user.signed_in",
    ]


def test_guessing_is_throttled_and_nobody_signs_up(browse):
    set_password(User.objects.get(username="ana"), make_password(PASSWORD), actor=OPERATOR)
    client = browse(None)
    for password in [*"123456", PASSWORD]:
        response = client.post("/accounts/login/", {"login": "ana", "password": password})
    assert "Too many failed" in response.text
    assert client.get("/accounts/signup/").status_code == 404
