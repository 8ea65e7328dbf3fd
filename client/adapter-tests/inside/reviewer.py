import os

import httpx

_http = httpx.Client(
    base_url=f"{os.environ['SAYSO_URL']}/api/v1",
    headers={"Authorization": f"Bearer {os.environ['REVIEWER_TOKEN']}"},
    timeout=60,
)


def pending():
    return _http.get("/requests", params={"status": "pending"}).raise_for_status().json()["items"]


def decide(request, decision="approve", **more):
    body = {"decision": decision, "revision": 1, **more}
    _http.post(f"/requests/{request['id']}/decisions", json=body).raise_for_status()
