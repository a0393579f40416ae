"""Oversized and hostile bodies, overload, hang-ups and the time limit."""

import gzip
import io
import resource
import select
import socket
import zipfile
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import psutil
import pytest

import stackweights
from support.http import ASYNC, as_npz, endless_body, error_of, fit_body, metric, submit
from support.processes import Server, wait_until
from support.service import running

MIB = 1024**2
MEMORY_CAP = 1024 * MIB


def request_head(length):
    return b"POST /fit-weights HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % length


def npy_header(shape):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f8", "fortran_order": False, "shape": shape}
    )
    return header.getvalue()


def archive(*pieces):
    buffer = io.BytesIO()
    with (
        zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as zipped,
        zipped.open("scores.npy", "w", force_zip64=True) as member,
    ):
        member.writelines(pieces)
    return buffer.getvalue()


def gzip_of_4_gib(first=b"", text=b" "):
    return gzip.compress(first) + gzip.compress(text * (16 * MIB // len(text))) * 256


HOSTILE = {
    "oversized": (413, lambda: {"content": bytes(20 * MIB)}),
    "oversized in chunks": (413, lambda: {"content": (bytes(MIB) for _ in range(20))}),
    "gzip body": (
        413,
        lambda: {"content": gzip_of_4_gib(), "headers": {"Content-Encoding": "gzip"}},
    ),
    "gzip file": (
        413,
        lambda: {"files": {"files": ("a.csv.gz", gzip_of_4_gib(b"y,p\n", b"1,0\n"))}},
    ),
    "npz of 2 GiB": (413, lambda: {"content": archive(npy_header((2**28,)), *[bytes(MIB)] * 2048)}),
    "lying npy header": (422, lambda: {"content": archive(npy_header((5_000, 100, 2)), bytes(64))}),
    "pickle": (422, lambda: {"content": as_npz(scores=np.array([{}], dtype=object))}),
    "deep JSON": (413, lambda: {"content": b'{"scores":' + b"[" * 10 * MIB}),
}


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    """A server whose processes each fail to allocate past the cap."""
    limits = {"max_request_bytes": 16 * MIB, "max_unpacked_bytes": 128 * MIB}
    with running(Server, tmp_path_factory.mktemp("capped")) as start:
        server = start(upload_idle_seconds=3, **limits)
        psutil.Process(server.process.pid).rlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
        yield server


@pytest.mark.parametrize("name", HOSTILE)
def test_a_hostile_body_is_refused_and_the_next_request_succeeds(capped, name):
    status, build = HOSTILE[name]
    error = error_of(capped.client.post("/fit-weights", **build()), status)
    assert error["code"] != "out_of_memory"
    assert status != 413 or "STACKWEIGHTS_MAX_" in error["message"]
    assert capped.client.post("/fit-weights", json=fit_body()).status_code == 200
    assert not capped.events("process_died")


@pytest.mark.parametrize(("length", "status"), [(10**12, b"413"), (100, b"408")])
def test_a_body_that_never_comes_is_not_waited_for(capped, length, status):
    with socket.create_connection(("127.0.0.1", httpx.URL(capped.url).port)) as connection:
        connection.sendall(request_head(length))
        assert connection.recv(1_000).split()[1] == status


def trickle(port, start):
    """Send `start`, then a byte now and again, until the server answers or hangs up."""
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.sendall(start)
        for _ in range(200):
            if select.select([connection], [], [], 0.3)[0]:
                return connection.recv(1_000)
            connection.sendall(b"x" if start else b"")
    return None


def test_slow_headers_are_dropped_while_others_are_served(capped):
    port = httpx.URL(capped.url).port
    with ThreadPoolExecutor(21) as threads:
        slow = [threads.submit(trickle, port, b"GET / HTTP/1.1\r\nX: ") for _ in range(20)]
        silent = threads.submit(trickle, port, b"")
        assert capped.client.get("/combiners").status_code == 200
        assert {one.result().split()[1] for one in slow} == {b"408"}
        assert silent.result() == b""


@pytest.mark.parametrize(
    "first", [b"GET /health HTTP/1.1\r\nHost: a\r\n\r\n", request_head(10**12)]
)
def test_a_connection_cannot_be_held_by_one_byte_after_an_answer(capped, first):
    with socket.create_connection(("127.0.0.1", httpx.URL(capped.url).port), 60) as connection:
        connection.sendall(first)
        assert connection.recv(4) == b"HTTP"
        connection.sendall(b"G")
        assert connection.makefile("rb").read().endswith(b"}")


def test_a_full_server_says_when_to_return_and_a_hang_up_frees_its_process(start_server):
    server = start_server(max_waiting_fits=0, max_queued_jobs=1)
    answer = server.client.post("/fit-weights", json=fit_body()).json()
    (process,) = server.pool_processes()
    request = httpx.Request("POST", server.url, json=endless_body())
    with socket.create_connection(("127.0.0.1", request.url.port)) as caller:
        caller.sendall(request_head(len(request.content)) + request.content)
        wait_until(lambda: metric(server, "stackweights_fits_running") == 1)
        submit(server, fit_body())
        for headers, code in (({}, "too_busy"), (ASYNC, "queue_full")):
            refused = server.client.post("/fit-weights", json=fit_body(), headers=headers)
            assert error_of(refused, 429)["code"] == code
            assert int(refused.headers["retry-after"]) > 0
        assert server.client.get("/health").status_code == 200
        prediction = {"combiner": answer["id"], "scores": fit_body()["scores"]}
        assert server.client.post("/predict", json=prediction).status_code == 200
    wait_until(lambda: not process.is_running(), seconds=30)
    wait_until(lambda: metric(server, "stackweights_jobs", status="succeeded") == 1)
    assert metric(server, "stackweights_requests_total", status="499") == 1


def test_a_low_limit_on_fits_does_not_stop_reading_or_predicting(start_server):
    client, body = start_server(max_fit_seconds=0.001).client, fit_body()
    fitted = stackweights.fit(body["scores"], body["labels"], evaluate=False)
    asked = {"combiner": fitted.combiner.to_dict(), "scores": body["scores"] * 2_000}
    answer = client.post("/predict", json=asked).raise_for_status().json()
    assert answer["labels"] == fitted.combiner.predict(body["scores"]).tolist() * 2_000
    blank = gzip.compress(b" " * 20 * MIB)
    refused = client.post("/predict", content=blank, headers={"Content-Encoding": "gzip"})
    assert error_of(refused, 422)["code"] == "invalid_json"


def test_a_fit_past_its_time_is_stopped_and_open_requests_are_bounded(start_server):
    server = start_server(max_fit_seconds=2, max_open_requests=1)
    with ThreadPoolExecutor(1) as threads:
        fit = threads.submit(server.client.post, "/fit-weights", json=endless_body())
        (process,) = wait_until(server.pool_processes)
        refused = server.client.get("/combiners")
        assert error_of(refused, 503)["code"] == "too_many_requests"
        assert refused.headers["retry-after"]
        assert server.client.get("/health").status_code == 200
        assert "STACKWEIGHTS_MAX_FIT_SECONDS" in error_of(fit.result(), 422)["message"]
    wait_until(lambda: not process.is_running(), seconds=30)
    assert server.client.get("/combiners").json()["total"] == 0
