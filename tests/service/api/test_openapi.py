"""The OpenAPI document is true: its examples run, and no answer falls outside it."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from stackweights.fitting.options import FIELD_NAMES
from stackweights.service.api.schemas import FitBody
from support.processes import Server
from support.service import running

CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,"
    "response_headers_conformance,response_schema_conformance"
)


@pytest.fixture(scope="module")
def own_server(tmp_path_factory):
    """These tests change the corpus."""
    with running(Server, tmp_path_factory.mktemp("openapi")) as start:
        yield start()


def test_the_schema_has_exactly_the_fields_that_a_fit_takes():
    assert set(FitBody.model_fields) == set(FIELD_NAMES)


def test_the_reference_page_loads_nothing_from_outside(own_server):
    addresses = re.findall(r'(?:src|href)="([^"]+)"', own_server.client.get("/docs").text)
    assert len(addresses) >= 2
    for address in addresses:
        assert address.startswith("/docs/")
        assert own_server.client.get(address).status_code == 200


def test_every_example_runs(own_server):
    paths = own_server.client.get("/openapi.json").json()["paths"]
    sent = set()
    for path, operations in paths.items():
        content = operations.get("post", {}).get("requestBody", {}).get("content", {})
        for example in content.get("application/json", {}).get("examples", {}).values():
            response = own_server.client.post(path, json=example["value"])
            assert response.is_success, (path, response.text)
            sent.add(path)
    assert {"/fit-weights", "/predict", "/soi"} <= sent


def test_schemathesis_finds_no_server_error_and_no_undocumented_answer(own_server, tmp_path):
    options = ["--checks", CHECKS, "--seed", "1", "--max-examples", "10", "--no-shrink"]
    options += ["--phases", "examples,fuzzing", "--suppress-health-check", "all"]
    options += ["--request-timeout", "300"]
    program = Path(sys.executable).with_name("schemathesis")
    command = [program, "run", f"{own_server.url}/openapi.json", *options]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-6_000:]
    assert not own_server.events("internal_error")
