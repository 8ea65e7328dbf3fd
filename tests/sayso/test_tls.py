"""A real server with an https address, asked as a proxy or a local program would ask it."""

import re
import ssl

import httpx
import kombu
import redis
from django.http import HttpResponse

from sayso.services import redis_url
from sayso.tls import BehindProxy

HOST = "sayso.example.com"
HSTS = "Strict-Transport-Security"


def test_it_works_behind_any_proxy_and_past_it(people, server):
    bot = server.start(SAYSO_URL=f"https://{HOST}").api("bot")

    def signs_in_and_out(origin, **headers):
        with httpx.Client(base_url=server.url, headers=headers, verify=False) as client:
            cookies = client.get(server.link("ana")).headers.get_list("set-cookie")
            assert all(cookie.startswith("__Host-") and "; Secure" in cookie for cookie in cookies)
            client.headers["Cookie"] = "; ".join(cookie.partition(";")[0] for cookie in cookies)
            page = client.get("/account")
            form = {"csrfmiddlewaretoken": re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', page.text)[1]}
            assert client.post("/accounts/logout/", data=form, headers={"Origin": origin}).status_code == 302
            return page.headers.get(HSTS)

    for said in ({}, {"X-Forwarded-Proto": "https"}, {"X-Forwarded-Proto": "HTTPS, http"}):
        assert signs_in_and_out(f"https://{HOST}", Host=HOST, **said) == "max-age=31536000; includeSubDomains"
    assert signs_in_and_out(server.url) is None
    assert bot.get("/me").status_code == 200

    plain = {"Host": HOST, "X-Forwarded-Proto": "http"}
    assert bot.get(f"{server.url}/runs?a=1", headers=plain).headers["Location"] == f"https://{HOST}/runs?a=1"
    refused = bot.get("/me", headers=plain)
    assert (refused.status_code, "plain HTTP" in refused.json()["detail"]) == (403, True)


def test_localhost_is_never_bound_to_tls(settings, rf):
    settings.SAYSO_URL, settings.SECURE_SSL_REDIRECT = "https://localhost:8443", True
    assert HSTS not in BehindProxy(lambda request: HttpResponse(headers={HSTS: "max-age=1"}))(rf.get("/"))


def test_a_static_file_has_the_policy_too_and_is_not_shared_with_other_sites(browse):
    icon = browse(None).get("/static/icon.svg")
    icon.close()
    assert "object-src 'none'" in icon["Content-Security-Policy"]
    assert "Access-Control-Allow-Origin" not in icon


def test_both_clients_of_redis_check_its_certificate():
    for given in ("rediss://cache.example.com/0", "rediss://cache.example.com/0?ssl_ca_certs=ca.pem"):
        assert kombu.Connection(redis_url(given)).ssl["ssl_cert_reqs"] == ssl.CERT_REQUIRED
        assert redis.ConnectionPool.from_url(redis_url(given)).make_connection().cert_reqs == ssl.CERT_REQUIRED
    assert redis_url("redis://cache.example.com") == "redis://cache.example.com"
