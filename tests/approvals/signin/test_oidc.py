"""Signing in at a real OIDC provider."""

from dataclasses import replace
from urllib.parse import urlsplit

import pytest

from approvals.models import User
from sayso.home import SetupError
from sayso.services import oidc_settings
from tests.support.cast import configure, file, fresh, last_details, reviewer, rule, user, vote
from tests.support.oidc import oidc_provider
from tests.support.services import free_port

START = "/accounts/oidc/start/"


@pytest.fixture(scope="module")
def running_provider(tmp_path_factory):
    with oidc_provider(tmp_path_factory.mktemp("oidc"), "http://testserver/accounts/oidc/callback/") as provider:
        yield provider


def use(settings, variables):
    settings.SAYSO_OIDC = oidc_settings(variables)
    settings.SOCIALACCOUNT_PROVIDERS = {"openid_connect": {"APPS": settings.SAYSO_OIDC.allauth_apps}}


@pytest.fixture
def provider(running_provider, people, settings):
    use(settings, running_provider.variables)
    mappings = [{"name": "staff", "roles": ["reviewer"]}, {"name": "money", "groups": ["finance"]}]
    configure(oidc_groups=[*mappings, {"name": "it", "roles": ["admin"]}])
    return running_provider


@pytest.fixture
def come_in(provider, browse):
    def sign_in(username, start=START, change=lambda query: query):
        client = browse(None)
        back = urlsplit(provider.sign_in(username, client.get(start)["Location"]))
        return client.get(f"{back.path}?{change(back.query)}", follow=True)

    return sign_in


def test_groups_map_to_roles_and_groups_at_each_sign_in(provider, come_in, browse):
    assert "Sign in with Example ID" in browse(None).get("/accounts/login/").text
    provider.person("olga", "staff", "money", "unmapped")
    page = come_in("olga")
    olga = page.context["user"]
    assert (olga.username, olga.email, olga.roles, olga.groups.get().name) == (
        "olga",
        "olga@example.com",
        ["reviewer"],
        "finance",
    )
    assert (last_details("user.signed_in"), page.client.session.get_expiry_age() <= 12 * 3600) == (
        {"method": "oidc"},
        True,
    )

    rule("review", "true", approvals=2, group="finance")
    request = vote(file(), by="olga")
    configure(users=[{"username": "olga", "roles": ["reviewer", "auditor"], "groups": ["finance", "legal"]}])
    provider.person("olga", "staff", "it")
    assert come_in("olga", f"{START}?next=/admin/").request["PATH_INFO"] == "/admin/"
    assert (user("olga").roles, user("olga").groups.get().name) == (["admin", "reviewer", "auditor"], "legal")
    assert fresh(request).voters == []


def test_nobody_gets_in_without_a_mapped_group_or_once_deactivated(provider, come_in):
    provider.person("otto", "unmapped")
    assert (come_in("otto").status_code, User.objects.filter(username="otto").exists()) == (403, False)
    provider.person("otto", "staff")
    assert come_in("otto").status_code == 200
    reviewer("otto", active=False)
    assert come_in("otto").status_code == 403


def test_an_account_is_taken_over_only_if_an_admin_marked_it_and_its_address_is_verified(provider, come_in):
    reviewer("ben", email="ben@example.com")
    provider.person("ben", "staff")
    assert "Another account is named ben" in come_in("ben").text
    reviewer("ben", email="ben@example.com", oidc=True)
    provider.person("ben", "staff", verified=False)
    assert come_in("ben").status_code == 403
    provider.person("ben", "staff")
    client = come_in("ben").client
    assert client.get("/").context["user"] == user("ben")
    phrase = dict.fromkeys(("password1", "password2"), "a long enough phrase")
    assert client.post("/accounts/password/set/", phrase).status_code == 403
    assert not user("ben").has_usable_password()


@pytest.mark.parametrize("part", ["state=", "code="])
def test_a_wrong_state_or_code_signs_nobody_in(provider, come_in, part):
    provider.person("pia", "staff")
    page = come_in("pia", change=lambda query: query.replace(part, f"{part}x"))
    assert (page.status_code, page.context["user"].is_authenticated) == (403, False)


def test_a_required_authenticator_holds_for_them_too(provider, come_in):
    configure(groups=[{"name": "finance", "require_totp": True}])
    provider.person("quin", "staff", "money")
    assert come_in("quin").request["PATH_INFO"] == "/accounts/totp/add/"


def test_a_provider_that_is_away_gets_a_page_that_says_so(browse, settings):
    use(settings, {"SAYSO_OIDC_ISSUER": f"http://127.0.0.1:{free_port()}/", "SAYSO_OIDC_CLIENT_ID": "a"})
    page = browse(None, raise_request_exception=False).get(START)
    assert page.status_code in (403, 502)
    assert "provider" in page.text


def test_an_issuer_needs_tls_and_a_client():
    for variables in ({"ISSUER": "http://id.example.com", "CLIENT_ID": "a"}, {"ISSUER": "https://id.example.com"}):
        with pytest.raises(SetupError):
            oidc_settings({f"SAYSO_OIDC_{name}": value for name, value in variables.items()})


def test_what_a_mapping_no_longer_gives_is_taken_away(provider, come_in):
    provider.person("zoe", "staff", "it")
    come_in("zoe")
    configure(oidc_groups=[{"name": "it"}])
    assert come_in("zoe").context["user"].roles == ["reviewer"]


def test_a_provider_that_calls_itself_by_another_name_signs_nobody_in(provider, come_in, settings, caplog):
    provider.person("rhea", "staff")
    settings.SAYSO_OIDC = replace(settings.SAYSO_OIDC, issuer="https://id.example.com")
    assert (come_in("rhea").status_code, "which is not SAYSO_OIDC_ISSUER" in caplog.text) == (403, True)
