"""The Dockerfile and the Compose file, as far as they can be run without a Docker engine."""

import json
import os
import shlex
import sys

import pytest
from starlette.datastructures import Headers

import stackweights
from stackweights.core.errors import ForbiddenError
from stackweights.service.api.access import check_host
from stackweights.service.settings import load_settings
from support.compose import ROOT, read_image, read_services
from support.http import fit_body
from support.namespaces import ISOLATED, output_of

FROM_OUTSIDE = """
import json, sys, time, httpx
with httpx.Client(base_url="http://127.0.0.1:8123", trust_env=False, timeout=120) as client:
    queued = client.post("/fit-weights", content=sys.argv[1], headers={"Prefer": "respond-async"})
    for _ in range(600):
        if (job := client.get(queued.headers["location"]).json())["finished_at"]:
            break
        time.sleep(0.2)
    by_name = client.get("http://service:8123/combiners").json()
print(json.dumps([job, by_name]))
"""


def test_the_three_services_start_apart_and_a_worker_fits_what_is_sent_from_outside(tmp_path):
    settings = "POSTGRES_PASSWORD=p@ss/w:rd STACKWEIGHTS_PORT=8123 STACKWEIGHTS_WARM_UP=false"
    (tmp_path / ".env").write_text(settings.replace(" ", "\n"))
    # When the first process of a PID namespace ends, so do all the others.
    private = (*ISOLATED, "--net", "--pid", "--fork", "--kill-child", "--mount-proc")
    up = (sys.executable, "-m", "support.compose", tmp_path)
    output = output_of(
        *(*private, *up, sys.executable, "-c", FROM_OUTSIDE, json.dumps(fit_body())),
        PYTHONPATH=f"{ROOT / 'app'}:{ROOT / 'tests'}",
        PATH=f"{os.environ['PATH']}:/usr/sbin",
    )
    job, by_name = json.loads(output)
    assert job["result"]["combiner"] == stackweights.fit(**fit_body()).combiner.to_dict()
    assert [item["id"] for item in by_name["items"]] == [job["result"]["id"]]
    logs = {name: (tmp_path / name / "log").read_text() for name in ("service", "worker")}
    assert ["job_ended" in log for log in logs.values()] == [False, True]


@pytest.mark.parametrize(
    ("dot_env", "answered"),
    [
        ({}, {"service"}),
        ({"STACKWEIGHTS_AUTH": "off"}, {"service"}),
        ({"STACKWEIGHTS_AUTH": "required"}, {"service", "a.example", "b.example"}),
        ({"STACKWEIGHTS_ALLOWED_HOSTS": "a.example"}, {"service", "a.example"}),
    ],
)
def test_the_service_answers_to_the_names_that_the_manual_says(dot_env, answered, monkeypatch):
    monkeypatch.setattr("os.environ", read_services(dot_env)["service"]["environment"])
    for name in answered:
        check_host(Headers({"host": name}), load_settings())
    for name in {"a.example", "b.example"} - answered:
        with pytest.raises(ForbiddenError):
            check_host(Headers({"host": name}), load_settings())


def test_the_image_s_build_names_the_function_that_compiles():
    importing, call = shlex.split(read_image()["RUN"])[-1].split("; ")
    exec(importing, names := {})
    assert callable(names[call.removesuffix("()")])
