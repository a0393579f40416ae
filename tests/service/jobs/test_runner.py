import asyncio
import json

from stackweights.service.bodies.body import Body
from stackweights.service.jobs import tasks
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


def test_a_few_votes_over_many_classes_are_no_quick_prediction():
    combiner = {"format": 1, "kind": "linear", "models": ["rf"], "weights": [1.0]}
    combiner |= {"classes": list(range(300)), "score_types": {"rf": "vote"}}

    def predict(rows):
        text = json.dumps({"combiner": combiner, "scores": {"rf": [7] * rows}})
        return tasks.predict_if_quick(Body("", "", text.encode()), Settings())

    assert json.loads(predict(2))["labels"] == [7, 7]
    assert predict(10_000) is None
