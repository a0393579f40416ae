import json
import logging
import socket

import pytest

from stackweights.cli import main
from stackweights.service.storage.database import Database
from support.service import find_key


@pytest.fixture(autouse=True)
def url(tmp_path, monkeypatch):
    url = f"sqlite:///{tmp_path}/new/folder/stackweights.db"
    monkeypatch.setenv("STACKWEIGHTS_DATABASE_URL", url)
    # `serve` replaces the handlers, which belong to pytest here.
    monkeypatch.setattr(logging.root, "handlers", [])
    yield url
    logging.captureWarnings(False)


def test_keys_are_created_listed_and_revoked(url, capsys):
    assert main(["keys", "create", "nightly", "--scope", "corpus, read"]) == 0
    secret = capsys.readouterr().out.strip()
    key = find_key(Database(url), secret)
    assert (key.name, key.scopes) == ("nightly", ("read", "corpus"))
    assert main(["keys", "revoke", key.id]) == main(["keys", "list"]) == 0
    assert secret not in capsys.readouterr().out
    assert main(["keys", "list", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)[0]["revoked_at"]
    assert find_key(Database(url), secret) is None


def test_migrate_can_be_repeated(capsys):
    assert main(["migrate"]) == main(["migrate"]) == 0
    assert capsys.readouterr().out.count("is at revision 0") == 2


@pytest.mark.parametrize(
    ("arguments", "variables", "words"),
    [
        (["worker"], {}, "Workers need Postgres"),
        (["keys", "revoke", "abc"], {}, "No key has that id"),
        (["migrate"], {"STACKWEIGHTS_MAX_CELLS": "many"}, "STACKWEIGHTS_MAX_CELLS is 'many'"),
        (["migrate"], {"STACKWEIGHTS_AUTH": "no"}, "'auto', 'required' or 'off'"),
    ],
)
def test_a_mistake_is_explained(arguments, variables, words, capsys, monkeypatch):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert main(arguments) == 1
    assert words in capsys.readouterr().err


@pytest.mark.parametrize(
    ("host", "words"),
    [("127.0.0.1", "Choose another --host or --port"), ("0.0.0.0", "needs an API key")],
)
def test_serve_refuses_a_taken_port_and_an_open_address_without_keys(host, words, capsys):
    # The port is taken in both cases, so that a broken guard could still open nothing.
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert main(["serve", "--host", host, "--port", str(taken.getsockname()[1])]) == 1
    assert words in capsys.readouterr().err
