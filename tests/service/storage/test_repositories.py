"""One contract, on SQLite and on Postgres."""

import contextlib
import json
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
import sqlalchemy as sa

from stackweights.core.errors import BusyError, ConflictError, InputError, NotFoundError
from stackweights.service.storage import attempts, combiners, jobs, keys, tables
from support.service import find_key

HOUR, AT_ONCE = timedelta(hours=1), timedelta(0)


def answer(stored=True, text="é'; DROP TABLE jobs; --"):
    summary = combiners.Summary(tables.new_id(), "auto", "log_loss", 0.5, "gain", 10, 3, 2)
    content = json.dumps({"z": text, "a": 0.1 + 0.2}, ensure_ascii=False).encode()
    return combiners.Answer(content, summary if stored else None)


def submit(database, idempotency=None, max_queued=100, pieces=(b"\0one", b"two")):
    given = jobs.JobInput("application/json", "gzip", pieces)
    return jobs.submit_job(database, given, idempotency=idempotency, max_queued=max_queued)


def count(database, table):
    with database.read() as connection:
        return connection.scalar(sa.select(sa.func.count()).select_from(table))


def at_once(function, times=6):
    with ThreadPoolExecutor(times) as threads:
        return list(threads.map(lambda _: function(), range(times)))


def test_combiners_come_back_byte_for_byte_newest_first(database):
    saved = [answer(text=f"é{number}") for number in range(3)]
    for one in [*saved, answer(stored=False)]:
        combiners.save_answer(database, one)
    ids = [one.summary.id for one in saved]
    assert combiners.load_stored(database, ids[1]).answer == saved[1].json
    page = combiners.list_combiners(database, limit=2, offset=1)
    assert ([item.id for item in page.items], page.total) == ([ids[1], ids[0]], 3)
    assert page.items[0].created_at.utcoffset() == timedelta(0)
    combiners.delete_combiner(database, ids[1])
    for missing in (ids[1], "\0", "%", "x" * 5_000):
        for use in (combiners.load_stored, combiners.delete_combiner, jobs.cancel_job):
            with pytest.raises(NotFoundError):
                use(database, missing)


def test_a_key_is_stored_hashed_and_stops_working_when_revoked(database):
    key, secret = keys.create_key(database, "pipeline", ["fit", "read"])
    with database.read() as connection:
        assert secret[-20:] not in str(connection.execute(tables.api_keys.select()).all())
    assert find_key(database, secret).scopes == ("read", "fit")
    assert find_key(database, secret[:-1]) is None
    revoked = keys.revoke_key(database, key.id)
    assert find_key(database, secret) is None
    assert keys.list_keys(database) == [revoked] == [keys.revoke_key(database, key.id)]
    with pytest.raises(InputError, match="Did you mean 'corpus'"):
        keys.create_key(database, "typo", ["corpos"])


@pytest.mark.parametrize("stored", [True, False])
def test_a_job_holds_its_input_until_it_has_its_answer(database, stored):
    job, result = submit(database), answer(stored)
    (attempt,) = filter(None, at_once(lambda: attempts.claim_next_job(database)))
    given = attempt.read_input()
    assert (given.content_encoding, list(given.pieces)) == ("gzip", [b"\0one", b"two"])
    assert attempt.heartbeat(0.25, "fitting")
    assert jobs.load_job(database, job.id).progress == 0.25
    attempt.succeed(result)
    attempt.succeed(answer())
    done = jobs.load_job(database, job.id)
    assert (done.status, done.progress, done.answer) == ("succeeded", 1, result.json)
    assert (count(database, tables.job_inputs), count(database, tables.combiners)) == (0, stored)
    with pytest.raises(ConflictError):
        jobs.cancel_job(database, job.id)


def test_a_worker_given_up_for_dead_can_change_nothing(database):
    job = submit(database)
    first = attempts.claim_next_job(database)
    assert attempts.recover_abandoned_jobs(database, HOUR, 5) == []
    assert attempts.recover_abandoned_jobs(database, AT_ONCE, 5, alive=[job.id]) == []
    assert attempts.recover_abandoned_jobs(database, AT_ONCE, 5) == [job.id]
    second = attempts.claim_next_job(database)
    assert not first.heartbeat(0.5, "late")
    first.succeed(answer(text="late"))
    first.fail(InputError("late", "Late."))
    first.crash(1)
    first.release()
    assert jobs.load_job(database, job.id).status == "running"
    second.succeed(right := answer())
    assert jobs.load_job(database, job.id).answer == right.json
    assert count(database, tables.combiners) == 1


def test_only_deaths_count_toward_giving_up(database):
    job = submit(database)
    for _ in range(3):
        attempts.claim_next_job(database).release()
    attempts.claim_next_job(database).crash(max_attempts=2)
    attempts.claim_next_job(database)
    attempts.recover_abandoned_jobs(database, AT_ONCE, max_attempts=2)
    failed = jobs.load_job(database, job.id)
    assert (failed.status, failed.attempts, failed.error["code"]) == ("failed", 5, "worker_died")
    assert count(database, tables.job_inputs) == 0


def test_a_cancelled_job_neither_starts_nor_finishes(database):
    running, queued = submit(database), submit(database)
    attempt = attempts.claim_next_job(database)
    for job in (queued, running, running):
        assert jobs.cancel_job(database, job.id).status == "cancelled"
    assert attempts.claim_next_job(database) is None
    assert not attempt.heartbeat(0.5, "fitting")
    attempt.succeed(answer())
    assert count(database, tables.combiners) == count(database, tables.job_inputs) == 0


def test_simultaneous_repeats_make_one_job_and_one_combiner(database):
    queued, direct = jobs.Idempotency("a", "body"), jobs.Idempotency("b", "body")
    assert len({job.id for job in at_once(lambda: submit(database, queued, max_queued=1))}) == 1
    assert (
        len(
            {
                job.id
                for job in at_once(lambda: jobs.record_answer(database, "fit", answer(), direct))
            }
        )
        == 1
    )
    assert (count(database, tables.jobs), count(database, tables.combiners)) == (2, 1)
    with pytest.raises(ConflictError, match="another body"):
        submit(database, jobs.Idempotency("a", "other"))


def test_a_job_that_is_not_accepted_leaves_nothing(database):
    with pytest.raises(ZeroDivisionError):
        submit(database, pieces=(bytes(1 // size) for size in (1, 0)))
    submit(database)
    with pytest.raises(BusyError, match="STACKWEIGHTS_MAX_QUEUED_JOBS"):
        submit(database, max_queued=1)
    assert (count(database, tables.jobs), count(database, tables.job_inputs)) == (1, 2)


def test_racing_requests_do_not_overfill_the_queue(database):
    def slowly():
        time.sleep(0.05)
        yield b"{}"

    def is_accepted():
        with contextlib.suppress(BusyError):
            return submit(database, max_queued=3, pieces=slowly())

    assert len(list(filter(None, at_once(is_accepted, 12)))) == count(database, tables.jobs) == 3
    claimed = at_once(lambda: attempts.claim_next_job(database))
    assert len({one.job_id for one in claimed if one}) == len(list(filter(None, claimed))) == 3


def test_old_jobs_are_forgotten_but_not_their_combiners_nor_waiting_jobs(database):
    done, waiting = submit(database), submit(database)
    attempts.claim_next_job(database).succeed(answer())
    assert jobs.load_job(database, done.id).status == "succeeded"
    jobs.forget_old_jobs(database, HOUR)
    assert jobs.count_jobs(database)["succeeded"] == 1
    jobs.forget_old_jobs(database, AT_ONCE)
    assert jobs.load_job(database, waiting.id).status == "queued"
    assert (count(database, tables.jobs), count(database, tables.combiners)) == (1, 1)
