"""The command, run in this process on files in a temporary folder."""

import json
from dataclasses import dataclass

import pytest

from stackweights.cli import main


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def error(self):
        """The message of a failure, which is all that standard error may hold."""
        assert self.status != 0
        assert self.err.startswith("Error: ")
        assert len(self.err.splitlines()) <= 2
        return self.err


@pytest.fixture
def run(tmp_path, monkeypatch, capsysbinary):
    """`run("fit oof.csv", "an argument with spaces")`."""
    monkeypatch.chdir(tmp_path)
    for name in ("STACKWEIGHTS_API_KEY", "STACKWEIGHTS_TRACEBACK"):
        monkeypatch.delenv(name, raising=False)

    def run(words, *more):
        status = main([*words.split(), *more])
        return Outcome(status, *(part.decode() for part in capsysbinary.readouterr()))

    return run
