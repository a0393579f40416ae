"""The `STACKWEIGHTS_*` variables, and API keys."""

import gzip
import socket

import pytest

import stackweights

NUMERIC = """PORT FIT_PROCESSES SHUTDOWN_SECONDS UPLOAD_IDLE_SECONDS JOB_LEASE_SECONDS
    JOB_RETENTION_DAYS MAX_FIT_SECONDS MAX_WAITING_FITS MAX_QUEUED_JOBS MAX_OPEN_REQUESTS
    MAX_JOB_ATTEMPTS MAX_REQUEST_BYTES MAX_UNPACKED_BYTES MAX_CELLS MAX_MODELS MAX_CLASSES
    MAX_FREE_WEIGHTS MAX_JSON_DEPTH"""


def refusal(response):
    return response.status_code, response.json()["error"]["code"]


@pytest.mark.parametrize("name", [*NUMERIC.split(), "AUTH", "LOG_LEVEL", "WARM_UP", "DATABASE_URL"])
def test_a_wrong_value_stops_the_command_and_is_named(command, monkeypatch, name):
    monkeypatch.setenv(f"STACKWEIGHTS_{name}", "plenty")
    assert f"STACKWEIGHTS_{name}" in command("migrate", status=1).err


@pytest.mark.parametrize("name", ["cells", "models", "classes", "free_weights"])
def test_the_library_keeps_to_the_limits(multiclass, monkeypatch, name):
    monkeypatch.setenv(f"STACKWEIGHTS_MAX_{name.upper()}", "1")
    with pytest.raises(stackweights.LimitError) as raised:
        stackweights.fit(multiclass.scores, multiclass.labels, method="type2")
    assert raised.value.code == f"too_many_{name}"


def test_traceback(command, monkeypatch):
    monkeypatch.setenv("STACKWEIGHTS_TRACEBACK", "1")
    monkeypatch.setenv("STACKWEIGHTS_MAX_CELLS", "plenty")
    with pytest.raises(stackweights.InputError) as raised:
        command("migrate")
    assert raised.value.code == "invalid_setting"


def test_keys_and_their_scopes(guarded, new_key, command, has):
    http, key = guarded.http, new_key("read")
    has(key, "id name scopes created_at revoked_at key")
    bearer = {"Authorization": f"Bearer {key['key']}"}
    assert refusal(http.get("/combiners")) == (401, "missing_key")
    assert http.get("/health").status_code == 200
    assert http.get("/combiners", headers=bearer).status_code == 200
    assert http.get("/combiners", headers={"X-API-Key": key["key"]}).status_code == 200
    assert http.get("/combiners", auth=("", key["key"])).status_code == 200
    for path, scope in {"/combiners/none": "fit", "/tasks/none": "corpus"}.items():
        assert refusal(http.delete(path, headers=bearer)) == (403, "missing_scope")
        assert http.delete(path, headers={"X-API-Key": new_key(scope)["key"]}).status_code == 404
    command(f"soi --algorithms rf,svm --url {guarded.url} --api-key {key['key']}")
    assert key["id"] in [listed["id"] for listed in command("keys list --json").json]
    command(f"keys revoke {key['id']}")
    assert refusal(http.get("/combiners", headers=bearer)) == (401, "invalid_key")


def test_the_service_keeps_to_its_settings(guarded, new_key):
    key = {"X-API-Key": new_key("read")["key"]}

    def send(content, **headers):
        return refusal(guarded.http.post("/predict", content=content, headers=key | headers))

    assert send(" " * 50_001) == (413, "too_many_request_bytes")
    packed = gzip.compress(b" " * 100_001)
    assert send(packed, **{"Content-Encoding": "gzip"}) == (413, "too_many_unpacked_bytes")
    assert send('{"scores": [[[[[[[1]]]]]]]}') == (413, "too_deeply_nested")
    assert send("{", Host="models.example") == (422, "invalid_json")
    assert send("{", Host="other.example") == (403, "host_not_allowed")


def test_requests_that_are_not_whole(guarded, new_key):
    def answer_to(text):
        with socket.create_connection(("127.0.0.1", guarded.http.base_url.port), 60) as connection:
            connection.sendall(text.encode())
            received = b""
            while not received.endswith(b"}}") and (more := connection.recv(4096)):
                received += more
        return received.decode()

    assert '"bad_request"' in answer_to("no request\r\n\r\n")
    headers = f"Host: localhost\r\nX-API-Key: {new_key('read')['key']}\r\nContent-Length: 9"
    assert '"upload_stalled"' in answer_to(f"POST /predict HTTP/1.1\r\n{headers}\r\n\r\n{{")
