"""The client against a real service, through a proxy that misbehaves on request."""

import email.utils
import socket
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from stackweights import (
    AuthError,
    BusyError,
    Client,
    ForbiddenError,
    InputError,
    LimitError,
    NotFoundError,
    UnavailableError,
)
from stackweights.client import connection
from support.simulated import simulate

SCORES, LABELS = simulate(40)
BUSY = b'{"error": {"code": "queue_full", "message": "Try later.", "field": null}}'
TASK = {"name": "sent once", "results": {"mine": 0.9, "yours": 0.8}}


class Proxy(BaseHTTPRequestHandler):
    """Takes the next fault: "lose" the service's answer, "hang", or (status, headers, body)."""

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append(self.headers)
        fault = self.server.faults.pop(0) if self.server.faults else None
        if fault == "hang":
            self.server.released.wait()
        elif isinstance(fault, tuple):
            self.answer(*fault)
        else:
            headers = dict(self.headers)
            real = self.server.service.request(
                self.command, self.path, headers=headers, content=body
            )
            if fault != "lose":
                self.answer(real.status_code, {}, real.content)

    do_POST = do_DELETE = do_GET

    def answer(self, status, headers, body):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def proxy(server):
    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        proxy.service, proxy.faults, proxy.seen = server.client, [], []
        proxy.released = threading.Event()
        proxy.url = f"http://127.0.0.1:{proxy.server_port}"
        threading.Thread(target=proxy.serve_forever, args=(0.01,)).start()
        yield proxy
        proxy.released.set()
        proxy.shutdown()


@pytest.fixture
def pauses(monkeypatch):
    """The seconds that the client meant to wait between attempts."""

    class Clock:
        time = staticmethod(time.time)
        sleep = (slept := []).append

    monkeypatch.setattr(connection, "time", Clock)
    return Clock.slept


def test_a_fit_whose_answer_was_lost_is_stored_once(proxy, client, pauses):
    before = {item["id"] for item in client.combiners.list()}
    proxy.faults += ["lose", (502, {}, b"<h1>Bad gateway</h1>")]
    result = Client(proxy.url).fit(SCORES, LABELS, method="equal")
    assert {item["id"] for item in client.combiners.list()} - before == {result.id}
    assert len(proxy.seen) == 3
    assert pauses[0] < pauses[1]


def test_separate_fits_are_separate(client):
    assert len({client.fit(SCORES, LABELS, method="equal").id for _ in range(2)}) == 2


def test_a_write_that_may_have_arrived_is_not_repeated(proxy, client, pauses):
    stored = client.fit(SCORES, LABELS, method="equal").id
    proxy.faults += ["lose", (503, {}, b"")]
    with pytest.raises(UnavailableError, match="may have arrived"):
        Client(proxy.url).combiners.delete(stored)
    with pytest.raises(UnavailableError):
        Client(proxy.url).tasks.add(TASK)
    assert (len(proxy.seen), pauses) == (2, [])


def test_retry_after_is_kept_as_seconds_or_as_a_date(proxy, pauses):
    date = email.utils.formatdate(time.time() + 40, usegmt=True)
    proxy.faults += [(429, {"Retry-After": value}, BUSY) for value in ("7", date, "soon")]
    with pytest.raises(NotFoundError):
        Client(proxy.url).combiners.delete("absent")
    assert pauses[0] == 7
    assert 20 < pauses[1] <= 40
    assert pauses[2] < 2


@pytest.mark.parametrize(
    ("retries", "wait", "attempts"), [(2, "1", 3), (0, "1", 1), (2, "3600", 1)]
)
def test_the_client_gives_up_with_the_services_error(proxy, pauses, retries, wait, attempts):
    proxy.faults += [(429, {"Retry-After": wait}, BUSY)] * 5
    with pytest.raises(BusyError, match="Try later") as refusal:
        Client(proxy.url, retries=retries).fit(SCORES, LABELS)
    assert (refusal.value.code, len(proxy.seen)) == ("queue_full", attempts)


def test_a_time_out_is_not_retried(proxy, pauses):
    proxy.faults += ["hang"]
    with pytest.raises(UnavailableError, match=r"did not answer within 0\.3 s"):
        Client(proxy.url, timeout=0.3).combiners.list()
    assert pauses == []


def test_even_a_write_is_retried_when_no_connection_is_made(pauses):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        client = Client(f"http://user:secret@127.0.0.1:{closed.getsockname()[1]}", retries=2)
        with pytest.raises(UnavailableError, match="Cannot reach") as refusal:
            client.tasks.add(TASK)
    assert len(pauses) == 2
    assert "secret" not in f"{refusal.value}{client}"


@pytest.mark.parametrize(
    ("answer", "error", "message"),
    [
        ((200, {}, b"<html>"), UnavailableError, "not as Stackweights does"),
        ((301, {"Location": "/login"}, b""), UnavailableError, "redirects to '/login'"),
        ((413, {}, b"too large"), LimitError, "status 413"),
        ((404, {}, b'{"error": "none"}'), NotFoundError, "status 404"),
    ],
)
def test_another_programs_answer_is_explained(proxy, answer, error, message):
    proxy.faults += [answer]
    with pytest.raises(error, match=message):
        Client(proxy.url).fit(SCORES, LABELS)


def test_keys_and_limits(start_server, monkeypatch):
    server = start_server(auth="required", max_request_bytes=100_000)
    with pytest.raises(AuthError):
        Client(server.url).combiners.list()
    monkeypatch.setenv("STACKWEIGHTS_API_KEY", server.create_key("read"))
    assert Client(server.url).combiners.list() == []
    with pytest.raises(ForbiddenError):
        Client(server.url).fit(SCORES, LABELS)
    with pytest.raises(LimitError, match="100,000"):
        Client(server.url, server.create_key("fit")).fit(*simulate(200_000))


@pytest.mark.parametrize(
    "arguments",
    [
        {"url": "localhost:8000"},
        {"url": None},
        {"api_key": "two\nlines"},
        {"timeout": 0},
        {"retries": -1},
    ],
)
def test_bad_arguments_are_named(server, arguments):
    with pytest.raises(InputError) as refusal:
        Client(**{"url": server.url, **arguments})
    assert [refusal.value.field] == list(arguments)
