import asyncio
import operator
import os
import signal
import time

import pytest

from stackweights.core.errors import LimitError, StackweightsError
from stackweights.core.parallel import available_cores
from stackweights.service.jobs import process
from stackweights.service.jobs.pool import Pool, ProcessDiedError
from stackweights.service.settings import Settings


@pytest.fixture
def with_pool(tmp_path):
    async def use(scenario):
        pool = Pool(Settings(), tmp_path, size=2, max_waiting=10)
        try:
            return await scenario(pool)
        finally:
            await pool.aclose()

    return lambda scenario: asyncio.run(use(scenario))


def test_fits_side_by_side_share_the_cores(with_pool, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)

    async def scenario(pool):
        alone = await pool.run(process.thread_share)
        other = asyncio.create_task(pool.run(time.sleep, 100))
        await asyncio.sleep(0.1)
        beside = await pool.run(process.thread_share)
        other.cancel()
        await asyncio.wait([other])
        return alone, beside, await pool.run(process.thread_share)

    cores = available_cores()
    assert with_pool(scenario) == (cores, max(1, cores // 2), cores)


def test_a_death_fails_only_its_own_task_and_an_idle_one_none(with_pool):
    async def scenario(pool):
        outcomes = [pool.run(os._exit, 1), pool.run(time.sleep, 1)]
        died, survived = await asyncio.gather(*outcomes, return_exceptions=True)
        assert (type(died), survived) == (ProcessDiedError, None)
        os.kill(idle := await pool.run(os.getpid), signal.SIGKILL)
        await asyncio.sleep(1)
        assert await pool.run(os.getpid) != idle

    with_pool(scenario)


def test_a_bug_is_logged_by_its_place_and_never_by_its_data(with_pool, capfd):
    async def scenario(pool):
        with pytest.raises(LimitError, match="too little memory"):
            await pool.run(bytearray, 2**60)
        with pytest.raises(StackweightsError, match="This is a bug") as raised:
            await pool.run(operator.getitem, {}, "secret")
        return raised.value.message

    message, log = with_pool(scenario), capfd.readouterr().err
    assert '"exception": "KeyError"' in log
    assert "secret" not in message + log
