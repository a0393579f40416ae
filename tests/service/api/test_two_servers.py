"""Two servers that need keys, on one Postgres. `benchmarks.promotion` runs these at full size."""

import contextlib

import pytest

from stackweights.service.storage.database import Database
from stackweights.service.storage.keys import revoke_key
from support.http import error_of
from support.processes import Server, wait_until
from support.promotions import (
    predict,
    promote_under_load,
    race_fits,
    race_moves,
    upload,
    weighted,
)
from support.service import running


@pytest.fixture(scope="module")
def servers(postgres, tmp_path_factory):
    with running(Server, tmp_path_factory.mktemp("pair")) as start:
        settings = {"database_url": postgres.create_database(), "auth": "required"}
        pair = [server.wait() for server in [start(wait=False, **settings) for _ in range(2)]]
        key = pair[0].create_key()
        for server in pair:
            server.client.headers["X-API-Key"] = key
        yield pair


def test_no_prediction_fails_or_comes_from_a_version_that_the_alias_has_left(servers):
    outcomes = promote_under_load(servers, "streamed", moves=20, callers=2)
    assert set(outcomes) == {"right"}
    history = servers[1].client.get("/aliases/streamed@live").json()["history"]
    assert [move["key_name"] for move in history] == ["test"] * 21


def test_of_racing_moves_with_one_expectation_one_wins(servers):
    assert race_moves(servers, "raced", 8) == ({200: 1, 409: 7}, True)


def test_fits_at_once_get_different_versions(servers):
    assert race_fits(servers, "fitted", 6) == [1, 2, 3, 4, 5, 6]


def test_what_one_server_deletes_the_other_no_longer_serves(servers):
    first, second = (server.client for server in servers)
    stored = upload(first, "deleted")
    for reference in (stored["id"], "deleted@1"):
        assert predict(second, reference).status_code == 200
    first.delete("/combiners/deleted@1").raise_for_status()
    for reference in (stored["id"], "deleted@1", "deleted@latest"):
        assert error_of(predict(second, reference), 404)["code"] == "combiner_not_found"


def test_a_combiner_in_the_body_predicts_while_the_database_is_frozen(servers, postgres):
    server, reference = servers[0], upload(servers[0].client, "frozen")["id"]
    revoked = {"X-API-Key": server.create_key("read")}
    assert server.client.get("/combiners", headers=revoked).status_code == 200
    with contextlib.closing(Database(server.database_url)) as database:
        revoke_key(database, revoked["X-API-Key"].split("_")[1])
    error_of(server.client.post("/predict", json={}, headers=revoked), 401)
    with postgres.frozen():
        for _ in range(6):
            assert predict(server.client, weighted(0.9)).json()["labels"] == ["yes"]
        assert error_of(predict(server.client, reference), 503)["code"] == "database_unavailable"
        error_of(server.client.post("/predict", json={}, headers=revoked), 503)
    wait_until(lambda: predict(server.client, reference).is_success)
