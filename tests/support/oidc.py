"""Glewlwyd, a real OIDC provider, on loopback, and a person's way through it."""

import shutil
import sqlite3
import subprocess
from contextlib import closing, contextmanager
from pathlib import Path

import httpx
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.support.services import eventually, free_port, is_listening

SCHEMA = Path("/usr/share/dbconfig-common/data/glewlwyd/install/sqlite3")
PASSWORD = "password"  # its schema gives this to its admin
CLIENT, SECRET = "sayso", "the client's secret"

_SETTINGS = """
port={port}
bind_address="127.0.0.1"
external_url="http://127.0.0.1:{port}"
login_url="login.html"
api_prefix="api"
log_mode="console"
log_level="ERROR"
cookie_secure=0
session_key="provider_session"
admin_scope="g_admin"
profile_scope="g_profile"
user_module_path="/usr/lib/glewlwyd/user"
client_module_path="/usr/lib/glewlwyd/client"
user_auth_scheme_module_path="/usr/lib/glewlwyd/scheme"
plugin_module_path="/usr/lib/glewlwyd/plugin"
hash_algorithm="SHA512"
database={{type="sqlite3" path="{folder}/provider.db"}}
"""
_READ_AND_WRITE = '"read":true,"write":true'
_MORE_PROPERTIES = f'"groups":{{"multiple":true,{_READ_AND_WRITE}}},"verified":{{{_READ_AND_WRITE}}},'


class Provider:
    def __init__(self, admin):
        self.admin, self.issuer, self._known = admin, f"{admin.base_url}oidc", set()
        self.variables = {
            "SAYSO_OIDC_ISSUER": self.issuer,
            "SAYSO_OIDC_CLIENT_ID": CLIENT,
            "SAYSO_OIDC_CLIENT_SECRET": SECRET,
            "SAYSO_OIDC_SCOPES": "openid",
            "SAYSO_OIDC_NAME": "Example ID",
        }

    def set_up(self, callback):
        self.admin.post("auth/", json={"username": "admin", "password": PASSWORD}).raise_for_status()
        key, pem = rsa.generate_private_key(65537, 2048), serialization.Encoding.PEM
        claims = [
            {"name": "groups", "user-property": "groups", "type": "string"},
            {"name": "preferred_username", "user-property": "username", "type": "string"},
            {"name": "email_verified", "user-property": "verified", "type": "boolean"}
            | {"boolean-value-true": "1", "boolean-value-false": "0"},
        ]
        parameters = {
            "iss": self.issuer,
            "jwt-type": "rsa",
            "jwt-key-size": "256",
            "key": key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()).decode(),
            "cert": key.public_key().public_bytes(pem, serialization.PublicFormat.SubjectPublicKeyInfo).decode(),
            "auth-type-code-enabled": True,
            "auth-type-refresh-enabled": True,
            "access-token-duration": 3600,
            "refresh-token-duration": 3600,
            "code-duration": 600,
            "allowed-scope": ["openid"],
            "pkce-allowed": True,
            "pkce-required": True,
            "jwks-show": True,
            "subject-type": "public",
            "email-claim": "mandatory",
            "claims": [claim | {"mandatory": True} for claim in claims],
        }
        plugin = {"module": "oidc", "name": "oidc", "display_name": "OIDC", "parameters": parameters}
        client = {"client_id": CLIENT, "confidential": True, "client_secret": SECRET, "redirect_uri": [callback]}
        client |= {
            "authorization_type": ["code"],
            "token_endpoint_auth_method": ["client_secret_basic", "client_secret_post"],
        }
        for path, body in (("mod/plugin/", plugin), ("client/", client | {"enabled": True, "scope": []})):
            assert (answer := self.admin.post(path, json=body)).is_success, answer.text

    def person(self, username, *groups, verified=True):
        values = {"username": username, "password": PASSWORD, "email": f"{username}@example.com", "enabled": True}
        values |= {"scope": ["openid", "g_profile"], "groups": [*groups], "verified": str(int(verified))}
        method, path = ("PUT", f"user/{username}") if username in self._known else ("POST", "user/")
        self.admin.request(method, path, json=values).raise_for_status()
        self._known.add(username)

    def sign_in(self, username, authorization_url):
        """Does what its sign-in page would. Returns the address that it sends the person back to."""
        with httpx.Client(base_url=self.admin.base_url, verify=False) as browser:
            browser.post("auth/", json={"username": username, "password": PASSWORD}).raise_for_status()
            browser.put(f"auth/grant/{CLIENT}", json={"scope": "openid"}).raise_for_status()
            return browser.get(f"{authorization_url}&g_continue").headers["Location"]


@contextmanager
def oidc_provider(folder, callback):
    if not (shutil.which("glewlwyd") and SCHEMA.exists()):
        pytest.skip("Debian's glewlwyd package is not installed")
    port = free_port()
    with closing(sqlite3.connect(folder / "provider.db")) as database:
        database.executescript(
            SCHEMA.read_text().replace('"data-format":{"picture"', f'"data-format":{{{_MORE_PROPERTIES}"picture"')
        )
    (folder / "provider.conf").write_text(_SETTINGS.format(port=port, folder=folder))
    with (
        subprocess.Popen(["glewlwyd", "--config-file", folder / "provider.conf"]) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}/api/", verify=False, timeout=60) as admin,
    ):
        try:
            eventually(lambda: process.poll() is not None or is_listening(port))
            provider = Provider(admin)
            provider.set_up(callback)
            yield provider
        finally:
            process.kill()
