"""What a program written against release 0.1.0 may rely on.

These tests use public entrances only, and no other test code, so they also run against that
release. They allow additions. A test here that has to change marks a broken promise.
"""

import contextlib
import json
import os
import runpy
import socket
import subprocess
import sys
import time
from dataclasses import dataclass

import httpx
import numpy as np
import pandas as pd
import pytest

import stackweights

_ROWS = 120


@dataclass(frozen=True)
class Example:
    scores: dict
    labels: np.ndarray

    @property
    def body(self):
        scores = {name: values.tolist() for name, values in self.scores.items()}
        return {"scores": scores, "labels": self.labels.tolist()}

    @property
    def array(self):
        return np.stack(list(self.scores.values()), axis=1)

    @property
    def frame(self):
        return pd.DataFrame({"id": range(_ROWS), "target": self.labels, **self.scores})


@pytest.fixture(scope="session")
def binary():
    """Three models' probabilities of class 1."""
    rng = np.random.default_rng(0)
    labels = np.arange(_ROWS) % 2
    scores = {
        name: 1 / (1 + np.exp(1 - 2 * labels + rng.normal(0, noise, _ROWS)))
        for name, noise in {"rf": 1.0, "svm": 1.1, "knn": 1.4}.items()
    }
    return Example(scores, labels)


@pytest.fixture(scope="session")
def multiclass():
    """Two models' probabilities of three classes."""
    rng = np.random.default_rng(1)
    positions = np.arange(_ROWS) % 3
    scores = {}
    for name in ("rf", "svm"):
        powers = np.exp(2 * np.eye(3)[positions] + rng.normal(size=(_ROWS, 3)))
        scores[name] = powers / powers.sum(axis=1, keepdims=True)
    return Example(scores, np.array(["cat", "dog", "fox"])[positions])


@pytest.fixture(scope="session")
def fitted(binary):
    return stackweights.fit(binary.scores, binary.labels)


@pytest.fixture(scope="session")
def raw_data():
    rng = np.random.default_rng(2)
    labels = np.arange(_ROWS) % 2
    return labels[:, None] + rng.normal(size=(_ROWS, 4)), labels


@pytest.fixture(scope="session")
def has():
    """`has(answer, "id combiner report")` asserts those keys, and allows others."""

    def check(mapping, keys):
        assert not set(keys.split()) - set(mapping)

    return check


@dataclass(frozen=True)
class Finished:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """`command("fit oof.csv", status=0)` is `python -m stackweights`, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("STACKWEIGHTS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("STACKWEIGHTS_DATABASE_URL", f"sqlite:///{tmp_path / 'commands.db'}")

    def run(line, status=0):
        monkeypatch.setattr(sys, "argv", ["stackweights", *line.split()])
        with pytest.raises(SystemExit) as ended:
            runpy.run_module("stackweights", run_name="__main__")
        finished = Finished(ended.value.code or 0, *capsys.readouterr())
        assert finished.status == status, finished.err
        return finished

    return run


def _free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _environment(folder, **settings):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("STACKWEIGHTS_")}
    settings |= {"database_url": f"sqlite:///{folder / 'service.db'}", "warm_up": "false"}
    settings |= {"fit_processes": 1, "shutdown_seconds": 1}
    return inherited | {f"STACKWEIGHTS_{k.upper()}": str(v) for k, v in settings.items()}


def _is_ready(http):
    with contextlib.suppress(httpx.TransportError):
        return http.get("/ready").status_code == 200
    return False


@contextlib.contextmanager
def _serving(folder, port, flags, environment):
    log = folder / "service.log"
    with (
        log.open("wb") as output,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=600, trust_env=False) as http,
    ):
        arguments = [sys.executable, "-m", "stackweights", "serve", *flags]
        process = subprocess.Popen(arguments, env=environment, stdout=output, stderr=output)
        try:
            deadline = time.monotonic() + 300
            while not _is_ready(http):
                assert process.poll() is None, log.read_text()
                assert time.monotonic() < deadline, log.read_text()
                time.sleep(0.1)
            yield http
        finally:
            process.terminate()
            process.wait(120)


@pytest.fixture(scope="session")
def http(tmp_path_factory):
    """An HTTP client of a service with the default settings."""
    folder, port = tmp_path_factory.mktemp("open"), _free_port()
    flags = ["--host", "127.0.0.1", "--port", str(port)]
    with _serving(folder, port, flags, _environment(folder)) as client:
        yield client


@pytest.fixture(scope="session")
def url(http):
    return str(http.base_url)


@dataclass(frozen=True)
class Guarded:
    http: httpx.Client
    database_url: str

    @property
    def url(self):
        return str(self.http.base_url)


@pytest.fixture(scope="session")
def guarded(tmp_path_factory):
    """A service that asks for keys, and has low limits."""
    folder, port = tmp_path_factory.mktemp("guarded"), _free_port()
    environment = _environment(
        folder,
        host="127.0.0.1",
        port=port,
        auth="required",
        allowed_hosts="models.example",
        log_level="warning",
        upload_idle_seconds=3,
        max_fit_seconds=0.001,
        max_request_bytes=50_000,
        max_unpacked_bytes=100_000,
        max_json_depth=6,
    )
    with _serving(folder, port, [], environment) as client:
        yield Guarded(client, environment["STACKWEIGHTS_DATABASE_URL"])


@pytest.fixture
def new_key(guarded, command, monkeypatch):
    """`new_key("read,fit")` describes a new key of that service; its secret is under `key`."""
    monkeypatch.setenv("STACKWEIGHTS_DATABASE_URL", guarded.database_url)
    return lambda scopes: command(f"keys create tester --scope {scopes} --json").json
