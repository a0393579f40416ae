import asyncio
import json

from stackweights.service.jobs import tasks
from stackweights.service.jobs.pool import Pool
from stackweights.service.jobs.runner import Runner
from stackweights.service.settings import Settings
from stackweights.service.storage import jobs
from stackweights.service.storage.attempts import claim_next_job
from stackweights.service.storage.combiners import Answer


def test_a_job_with_no_room_on_disk_fails_rather_than_blocking_the_queue(database, tmp_path):
    settings = Settings(max_job_attempts=1)
    given = jobs.JobInput("", "", [bytes(1024**2)])
    job = jobs.submit_job(database, given, idempotency=None, max_queued=1)

    async def run():
        pool = Pool(settings, tmp_path, size=1, max_waiting=0)
        await Runner(settings, database, pool, tmp_path / "missing" / "folder").run_next_job(
            asyncio.Event()
        )
        await pool.aclose()

    asyncio.run(run())
    assert jobs.load_job(database, job.id).error["code"] == "no_room_for_body"


def count_bytes(body, settings):
    return Answer(json.dumps({"bytes": len(body.read())}).encode(), None)


def test_a_job_runs_the_operation_that_it_names(database, tmp_path, monkeypatch):
    class InThisProcess:
        progress = (0.0, None)

        async def run(self, function, *arguments):
            return function(*arguments)

    monkeypatch.setattr(tasks, "QUEUED", {"count": count_bytes})
    given = jobs.JobInput("", "", [b"one", b"two"], "count")
    job = jobs.submit_job(database, given, idempotency=None, max_queued=1)
    runner = Runner(Settings(), database, None, tmp_path)
    asyncio.run(runner._run_attempt(claim_next_job(database), InThisProcess()))
    assert json.loads(jobs.load_job(database, job.id).answer) == {"bytes": 6}
