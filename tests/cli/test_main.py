import io
import subprocess
import sys
from importlib import metadata

import pytest

from stackweights.cli import console
from stackweights.core.documents import write_bytes
from support.processes import environment
from support.score_files import write

COMMANDS = ("demo", "fit", "predict", "export", "wait", "serve", "worker", "keys", "soi", "corpus")
HEAVY = ("numpy", "rich", "pydantic", "pyarrow", "httpx", "fastapi", "sqlalchemy")


def test_help_lists_the_commands_and_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "stackweights", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True, env=environment())
    assert all(f"\n  {name} " in done.stdout for name in COMMANDS)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in loaded
    assert loaded.isdisjoint(HEAVY)


def test_version_and_bare_command(run):
    assert run("--version").out.strip() == metadata.version("stackweights")
    assert "Commands:" in run("").out


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("fitt", "No such command"),
        ("fit", "Missing argument"),
        ("fit a.csv --metod x", "--method"),
        ("fit a.csv --seed x", "--seed"),
    ],
)
def test_usage_errors_are_two_lines(run, words, expected):
    outcome = run(words)
    assert expected in outcome.error
    assert outcome.status == 2


@pytest.mark.parametrize(
    ("failure", "words"),
    [(ZeroDivisionError("two\nlines"), "This is a bug"), (MemoryError(), "Out of memory")],
)
def test_an_unforeseen_failure_is_no_traceback(run, monkeypatch, failure, words):
    def fail(*_):
        raise failure

    monkeypatch.setattr("stackweights.cli.inputs.to_source", fail)
    assert words in run("fit a.csv").error
    monkeypatch.setenv("STACKWEIGHTS_TRACEBACK", "1")
    with pytest.raises(type(failure)):
        run("fit a.csv")


def test_names_cannot_steer_the_terminal(run):
    write({"a.csv": "y,\x1b[2Jrf\n0,0.2\n1,0.9\n"})
    outcome = run("fit a.csv --method equal")
    assert "\\x1b[2Jrf" in outcome.out
    assert "\x1b" not in outcome.out + outcome.err


def test_a_narrow_encoding_does_not_stop_the_output(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "ascii"))
    console.say("猫")
    assert sys.stdout.buffer.getvalue().strip() == b"\\u732b"


def test_a_failed_write_keeps_the_old_file(tmp_path):
    def chunks():
        yield b"new"
        raise OSError(28, "No space left on device")

    path = tmp_path / "predictions.csv"
    path.write_bytes(b"old")
    with pytest.raises(OSError, match=r"predictions\.csv"):
        write_bytes(path, chunks())
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]
