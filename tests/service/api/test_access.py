"""Keys, scopes, and the checks on Host and Origin."""

import asyncio
import re

import pytest

from stackweights.service.api.access import needs_keys
from stackweights.service.api.app import create_app
from stackweights.service.api.openapi import route_scopes
from stackweights.service.settings import Settings
from stackweights.service.storage.database import Database
from stackweights.service.storage.keys import SCOPES, revoke_key
from support.http import error_of, fit_body
from support.processes import Server
from support.service import running

OPEN = re.compile(r"/health|/ready|/openapi\.json|/docs(/.*)?")


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    with running(Server, tmp_path_factory.mktemp("guarded")) as start:
        yield start(auth="required")


@pytest.fixture(scope="module")
def routes(guarded):
    settings = Settings(database_url=guarded.database_url)
    return route_scopes(create_app(settings, Database(guarded.database_url), asyncio.Event()))


def test_every_route_refuses_a_missing_wrong_revoked_or_under_scoped_key(guarded, routes):
    keys = {scope: guarded.create_key(scope) for scope in SCOPES}
    revoked = guarded.create_key()
    assert guarded.client.get("/combiners", headers=bearer(revoked)).status_code == 200
    revoke_key(Database(guarded.database_url), revoked.split("_")[1])
    closed = {route: scopes for route, scopes in routes.items() if not OPEN.fullmatch(route[1])}
    assert {("GET", "/"), ("GET", "/metrics"), ("PUT", "/tasks/{name}")} <= set(closed)
    for (method, template), scopes in closed.items():
        path = re.sub(r"\{\w+}", "1", template)
        assert error_of(guarded.client.request(method, path), 401)["code"] == "missing_key"
        for key in (keys["read"][:-1] + "x", revoked):
            response = guarded.client.request(method, path, headers=bearer(key))
            assert error_of(response, 401)["code"] == "invalid_key"
        assert 0 < len(scopes) < len(SCOPES)
        for scope, key in keys.items():
            response = guarded.client.request(method, path, headers=bearer(key))
            if scope in scopes:
                assert response.status_code not in (401, 403, 500), (method, path)
            else:
                assert error_of(response, 403)["code"] == "missing_scope"


def test_a_key_for_reading_opens_no_route_that_changes_anything(routes):
    for_readers = {route for route, scopes in routes.items() if "read" in scopes}
    only_compute = {"/predict", "/evaluate", "/soi", "/meta-features", "/similarity"}
    only_compute.add("/pages/predictions")
    assert {path for method, path in for_readers if method != "GET"} == only_compute


@pytest.mark.parametrize("path", ["/health", "/ready", "/docs", "/openapi.json"])
def test_probes_and_docs_need_no_key(guarded, path):
    assert guarded.client.get(path).status_code == 200


def test_a_browser_is_asked_for_the_key_and_may_send_it_as_a_password(guarded):
    key = guarded.create_key("read")
    assert guarded.client.get("/").headers["www-authenticate"].startswith("Basic ")
    for credentials in ({"auth": ("", key)}, {"auth": (key, "")}, {"headers": {"X-API-Key": key}}):
        assert guarded.client.get("/", **credentials).status_code == 200
    error_of(guarded.client.get("/", headers={"Authorization": b"Basic \xff="}), 401)
    assert key not in guarded.log()


def test_idempotency_keys_are_private_to_each_api_key(guarded):
    callers = [bearer(guarded.create_key("fit")) | {"Idempotency-Key": "1"} for _ in range(2)]
    fits = [guarded.client.post("/fit-weights", json=fit_body(), headers=h) for h in callers]
    assert fits[0].json()["id"] != fits[1].json()["id"]


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Origin": "http://["},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "iframe"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "empty"},
        {"Host": "other.example"},
        {"Host": "localhost.other.example", "Sec-Fetch-Site": "same-origin"},
    ],
    ids=str,
)
def test_pages_of_other_origins_are_refused_on_loopback(server, headers):
    error_of(server.client.post("/fit-weights", json=fit_body(), headers=headers), 403)
    error_of(server.client.get("/combiners", headers=headers), 403)


def test_our_own_pages_and_links_to_them_are_let_in(server):
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    for headers in ({"Origin": server.url}, {"Host": "localhost:8000"}, {"Host": "[::1]"}, link):
        assert server.client.get("/combiners", headers=headers).status_code == 200
    error_of(server.client.post("/fit-weights", json=fit_body(), headers=link), 403)


@pytest.mark.parametrize(
    ("host", "auth", "needed"),
    [
        ("127.0.0.1", "auto", False),
        ("::1", "auto", False),
        ("localhost", "auto", False),
        ("0.0.0.0", "auto", True),
        ("::", "auto", True),
        ("", "auto", True),
        ("0.0.0.0", "off", False),
        ("127.0.0.1", "required", True),
    ],
)
def test_only_loopback_goes_without_keys_unasked(host, auth, needed):
    assert needs_keys(Settings(host=host, auth=auth)) == needed
