"""Names, versions and aliases: one contract, on SQLite and on Postgres."""

import asyncio
import contextlib
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from stackweights.core.errors import ConflictError, NotFoundError
from stackweights.service.operations import registry
from stackweights.service.operations.loading import find_combiner, look_up_combiner
from stackweights.service.storage import aliases, combiners
from stackweights.service.storage.lookups import SqliteLookups
from stackweights.service.storage.postgres_lookups import PostgresLookups
from support.promotions import weighted

LIVE = "churn@live"


def store(database, name="churn", share=0.5):
    answer = registry.read_fitted({"combiner": weighted(share), "name": name})
    return registry.store_fitted(database, answer)


def move(database, reference, expected=None, alias=LIVE):
    return registry.move_alias(database, alias, {"combiner": reference, "expected": expected}, "ci")


def code_of(function, *arguments):
    with pytest.raises((ConflictError, NotFoundError)) as raised:
        function(*arguments)
    return raised.value.code


def test_versions_count_up_for_each_name_and_are_never_given_again(database):
    with ThreadPoolExecutor(8) as threads:
        versions = [one.version for one in threads.map(lambda _: store(database), range(8))]
    assert sorted(versions) == list(range(1, 9))
    assert (store(database, "Churn").version, store(database, None).version) == (1, None)
    for latest in range(8, 0, -1):
        answer = json.loads(combiners.load_stored(database, "churn@latest").answer)
        assert (answer["name"], answer["version"]) == ("churn", latest)
        combiners.delete_combiner(database, "churn@latest")
    assert store(database).version == 9


def test_both_ways_of_loading_follow_every_move_and_deletion(database):
    first, second = store(database, share=0.25), store(database, share=0.75)

    async def follow(lookups):
        async def served(reference):
            quickly = await look_up_combiner(lookups, database, reference)
            assert quickly.combiner is find_combiner(database, reference).combiner
            return quickly.id, quickly.version, quickly.combiner.weights[0]

        for one, share in ((first, 0.25), (second, 0.75), (first, 0.25)):
            move(database, one.id)
            for reference in (one.id, f"churn@{one.version}", LIVE):
                assert await served(reference) == (one.id, one.version, share)
        assert (await served("churn@latest"))[0] == second.id
        combiners.delete_combiner(database, second.id)
        assert (await served("churn@latest"))[0] == first.id
        for gone in (second.id, "churn@2", "churn@" + "9" * 30, "\0@1", "a@b@c", "@", ""):
            with pytest.raises(NotFoundError):
                await served(gone)

    kind = PostgresLookups if database.is_postgres else SqliteLookups
    with contextlib.closing(kind(database)) as lookups:
        asyncio.run(follow(lookups))


def test_a_reference_that_means_nothing_says_what_does(database):
    move(database, store(database).id)
    for reference, advice in {
        "churn": "as in 'churn@latest'",
        "chrun@1": "Did you mean 'churn'",
        "churn@2": "The latest is 1",
        "churn@production": "'latest', 'live'",
    }.items():
        with pytest.raises(NotFoundError, match=advice):
            find_combiner(database, reference)


def test_rollbacks_walk_back_through_the_moves_that_still_stand(database):
    for _ in range(4):
        store(database)
    steps = [1, 2, 2, 3, "back", 4, "back", "back"]
    for step in steps:
        if step == "back":
            registry.roll_back(database, LIVE, {})
        else:
            move(database, f"churn@{step}")
    history = registry.get_alias(database, LIVE).history
    assert [int(one.reference[-1]) for one in history] == [1, 2, 3, 2, 4, 2, 1]
    assert [one.key_name for one in history[2:4]] == ["ci", None]
    assert sorted(one.time for one in history) == [one.time for one in history]
    assert code_of(registry.roll_back, database, LIVE, {}) == "nothing_to_roll_back"


def test_an_alias_never_points_to_what_is_deleted(database):
    for _ in range(2):
        move(database, store(database).id)
    for reference in ("churn@2", LIVE):
        assert code_of(combiners.delete_combiner, database, reference) == "combiner_in_use"
    combiners.delete_combiner(database, "churn@1")
    assert code_of(registry.roll_back, database, LIVE, {}) == "earlier_combiner_deleted"
    assert code_of(move, database, "churn@1") == "combiner_not_found"
    assert registry.get_alias(database, LIVE).reference == "churn@2"


def test_a_deleted_alias_keeps_its_history_but_cannot_go_back_into_it(database):
    move(database, store(database).id)
    assert registry.delete_alias(database, LIVE).reference == "churn@1"
    assert aliases.list_aliases(database, 10, 0, None).total == 0
    for use in (registry.get_alias, registry.delete_alias):
        assert code_of(use, database, LIVE) == "alias_not_found"
    again = move(database, store(database).id)
    assert [one.action for one in again.history] == ["move", "delete", "move"]
    assert code_of(registry.roll_back, database, LIVE, {}) == "nothing_to_roll_back"


def test_a_move_with_a_wrong_expectation_changes_nothing(database):
    for _ in range(3):
        store(database)
    assert code_of(move, database, "churn@1", "churn@1") == "alias_moved"
    move(database, "churn@1")
    moved = move(database, "churn@2", "churn@1")
    for target, expected in (("churn@2", "churn@1"), ("churn@3", "churn@1"), ("churn@3", "x@9")):
        assert code_of(move, database, target, expected) == "alias_moved"
    assert code_of(registry.roll_back, database, LIVE, {"expected": "churn@1"}) == "alias_moved"
    assert registry.get_alias(database, LIVE) == moved


def test_the_list_is_narrowed_by_name_or_by_words_that_stay_text(database):
    ids = [store(database, name).id for name in ("churn", "churn", "100% Fraud_eu", None)]
    move(database, "churn@1")

    def found(**filters):
        page = combiners.list_combiners(database, 10, 0, **filters)
        assert page.total == len(page.items)
        return [ids.index(item.id) for item in page.items]

    assert found() == [3, 2, 1, 0]
    assert found(name="churn") == found(search="CHU") == [1, 0]
    assert found(search="%") == found(search="_") == found(search="fraud linear") == [2]
    assert (found(search="live"), found(search="n@2"), found(search=ids[3][:9])) == ([0], [1], [3])
    assert found(name="chu") == found(name="\0") == found(search="\0") == []
    items = combiners.list_combiners(database, 10, 0, "churn").items
    assert [(item.version, item.aliases) for item in items] == [(2, []), (1, [LIVE])]
