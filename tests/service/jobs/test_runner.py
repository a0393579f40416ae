import asyncio

from stackweights.service.jobs.pool import Pool
from stackweights.service.jobs.runner import Runner
from stackweights.service.settings import Settings
from stackweights.service.storage import jobs


def test_a_job_with_no_room_on_disk_fails_rather_than_blocking_the_queue(database, tmp_path):
    settings = Settings(max_job_attempts=1)
    given = jobs.JobInput("", "", [bytes(1024**2)])
    job = jobs.submit_job(database, given, idempotency=None, max_queued=1, announce=lambda *_: None)

    async def run():
        pool = Pool(settings, tmp_path, size=1, max_waiting=0)
        await Runner(settings, database, pool, tmp_path / "missing" / "folder").run_job(job.id)
        await pool.close()

    asyncio.run(run())
    assert jobs.load_job(database, job.id).error["code"] == "no_room_for_body"
