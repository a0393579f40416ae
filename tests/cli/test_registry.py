"""`combiners` and `aliases`, on the database itself and through a service."""

import json
from pathlib import Path

import pytest

from support.file_cases import Study
from support.promotions import weighted


@pytest.fixture(params=["database", "service"])
def command(request, run, tmp_path, monkeypatch):
    monkeypatch.setenv("STACKWEIGHTS_DATABASE_URL", f"sqlite:///{tmp_path / 'own.db'}")
    place = ["--url", request.getfixturevalue("server").url] if request.param == "service" else []
    return lambda words: run(words, *place)


def test_upload_promote_roll_back_and_delete(command):
    Path("fit.json").write_text(json.dumps(weighted(0.7)))
    assert command("combiners upload fit.json --name typed").out == "typed@1\n"
    second = command("combiners upload fit.json --name typed --json").json
    assert command("combiners show typed@2 --json").json["id"] == second["id"]
    assert "without its report" in command("combiners show typed@2").out
    assert command("aliases set typed@live typed@1").out == "typed@live points to typed@1.\n"
    late = command("aliases set typed@live typed@latest --expected typed@2")
    assert "points to 'typed@1'" in late.error
    assert command("aliases set typed@live typed@latest --json").json["combiner"] == second["id"]
    assert "in use as 'typed@live'" in command("combiners delete typed@2").error
    assert command("aliases rollback typed@live").out == "typed@live points to typed@1.\n"
    moves = [line.split()[:2] for line in command("aliases show typed@live").out.splitlines()[1:]]
    assert moves == [["move", "typed@1"], ["move", "typed@2"], ["rollback", "typed@1"]]
    assert command("aliases list --name typed").out.split()[4:6] == ["typed@live", "typed@1"]
    assert command("combiners delete typed@2").status == 0
    (line,) = command("combiners list --name typed").out.splitlines()[1:]
    assert line.split()[:3] == ["typed@1", "typed@live", "linear"]
    assert command("aliases delete typed@live").status == 0
    assert command("combiners list --search typed@live --json").json == {"items": [], "total": 0}


def test_a_services_warnings_name_flags(run, server):
    frame, place = Study(n_rows=120).frame(), ("--url", server.url)
    frame.to_csv("oof.csv", index=False)
    frame.drop(columns="net").to_csv("new.csv", index=False)
    fitted = run("fit oof.csv --method equal --ordering net,boost --out fit.json", *place)
    assert "takes no --ordering." in fitted.err
    predicted = run("predict fit.json new.csv --missing skip --coverage 0.9", *place)
    assert "fall short of --coverage." in predicted.err


def test_a_stored_combiner_is_exported_by_its_reference(command):
    Path("fit.json").write_text(json.dumps(weighted(0.7)))
    command("combiners upload fit.json --name served")
    exported = command("export served@latest --format json")
    assert exported.json == command("export fit.json --format json").json


def test_a_fit_says_what_became_of_its_name(run, server):
    Study(n_rows=120).frame().to_csv("oof.csv", index=False)
    words = "fit oof.csv --method equal --no-evaluate --name told"
    assert "--name needs --url" in run(words).err
    assert "stores it as told@1." in run(words, "--url", server.url).err
