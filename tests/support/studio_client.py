"""Asking the studio's server as its page does."""

import httpx
import made

TRACES = made.narrative(3, 1)["traces"]


def client_of(address):
    fresh = httpx.Limits(max_keepalive_connections=0)  # the server may be closing an idle one
    return httpx.Client(base_url=address, trust_env=False, timeout=120, limits=fresh)


def upload(client, content):
    return client.post("api/picture", content=content).raise_for_status().json()["picture"]


def ask(client, picture, traces=TRACES, **more):
    return client.post("api/caption", json={"picture": picture, "traces": traces, **more})


def record(client, picture, traces=TRACES, **more):
    return ask(client, picture, traces, **more).raise_for_status().json()["record"]


def refusal(response, status):
    assert response.status_code == status, response.text
    return response.json()["error"]
