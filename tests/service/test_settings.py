import re
from pathlib import Path

from stackweights.core.limits import Limits
from stackweights.service.settings import Settings, load_settings
from support.processes import environment

ROOT = Path(__file__).parents[2]
VARIABLES = {f"STACKWEIGHTS_{name.upper()}": field for name, field in Settings.model_fields.items()}


def test_the_manual_has_every_setting_with_its_default():
    manual = (ROOT / "docs" / "settings.md").read_text()
    defaults = dict(re.findall(r"^\| `(STACKWEIGHTS_\w+)` \| ([^|]+) \| ", manual, re.MULTILINE))
    assert set(defaults) == set(VARIABLES)
    for variable, field in VARIABLES.items():
        if isinstance(field.default, str | int | float) and field.default != "":
            assert defaults[variable] == f"`{str(field.default).lower()}`"


def test_the_container_files_name_only_real_settings():
    text = (ROOT / "Dockerfile").read_text() + (ROOT / "docker-compose.yml").read_text()
    assert set() < set(re.findall(r"STACKWEIGHTS_\w+", text)) <= set(VARIABLES)


def test_values_are_read_as_people_write_them(monkeypatch):
    given = {"allowed_hosts": "service, Fit.Internal,", "auth": "OFF", "port": "", "max_cells": 7}
    monkeypatch.setattr("os.environ", environment(**given))
    settings = load_settings(host="::1", port=None)
    assert settings.allowed_hosts == ("service", "fit.internal")
    assert (settings.auth, settings.host, settings.port) == ("off", "::1", 8000)
    assert settings.limits == Limits(cells=7) == Limits.from_environment()


def test_the_variable_that_kubernetes_sets_for_a_service_of_our_name_is_no_port(monkeypatch):
    monkeypatch.setattr("os.environ", environment(port="tcp://10.96.0.7:80", service_port=80))
    assert (load_settings().port, load_settings(port=9).port) == (8000, 9)
