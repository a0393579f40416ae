"""Proxy variables: used where they apply, and otherwise never in the way."""

import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from stackweights import InputError
from stackweights.client.connection import Connection

REMOTE = "http://service.invalid:8000"


@pytest.fixture(autouse=True)
def without_proxies(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.mark.parametrize(
    "variable",
    [
        ("ALL_PROXY", "socks5://127.0.0.1:9"),
        ("all_proxy", "socks://127.0.0.1:9/"),
        ("HTTPS_PROXY", "http://[broken"),
        ("NO_PROXY", "[::1],fd00::/8,*.local"),
    ],
)
def test_no_variable_keeps_a_client_from_loopback(server, variable, monkeypatch):
    monkeypatch.setenv(*variable)
    assert Connection(server.url, None, 60, 0).ask("GET", "/health")["status"] == "ok"


def test_another_host_is_asked_for_through_the_proxy(monkeypatch):
    class Proxy(BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(b'HTTP/1.0 200 OK\r\n\r\n"%b"' % self.path.encode())

    with HTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.handle_request, daemon=True).start()
        monkeypatch.setenv("HTTP_PROXY", f"127.0.0.1:{proxy.server_port}")
        monkeypatch.setenv("NO_PROXY", "fd00::/8,other.invalid")
        assert Connection(REMOTE, None, 60, 0).ask("GET", "/health") == f"{REMOTE}/health"


@pytest.mark.parametrize("exception", [".invalid", "service.invalid:8000", "*"])
def test_an_unusable_proxy_is_named_unless_the_host_is_excepted(exception, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "socks4://me:hunter2@127.0.0.1:9")
    with pytest.raises(InputError, match=r"ALL_PROXY holds .* NO_PROXY") as raised:
        Connection(REMOTE, None, 60, 0)
    assert "hunter2" not in raised.value.message
    monkeypatch.setenv("NO_PROXY", exception)
    assert Connection(REMOTE, None, 60, 0).url == REMOTE
