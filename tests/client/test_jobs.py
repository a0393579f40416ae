import pytest

from stackweights import Client, ConflictError, InputError, NotFoundError
from support.simulated import simulate

SCORES, LABELS = simulate(60)
# Minutes of work, of which the tests use a fraction of a second.
SLOW = {"method": {"name": "type3", "penalty": "lp", "p": 1.5}}
LARGE = simulate(4_000, 6, 5)


def test_a_job_gives_the_direct_result_to_any_client(client, server):
    job = client.submit(SCORES, LABELS, method="greedy")
    result = Client(server.url).job(job.id).wait()
    assert result.combiner == client.fit(SCORES, LABELS, method="greedy").combiner
    assert job.status() == "succeeded"
    with pytest.raises(ConflictError):
        job.cancel()


def test_progress_rises_to_one(client):
    shares = []
    result = client.fit(SCORES, LABELS, progress=lambda share, stage: shares.append(share))
    assert shares == sorted(shares)
    assert shares[-1] == 1
    assert client.combiners.get(result.id) == result


def test_a_job_outlives_a_wait_and_can_be_cancelled(client):
    job = client.submit(*LARGE, **SLOW)
    with pytest.raises(TimeoutError, match="Wait again"):
        job.wait(0.05)
    job.cancel()
    assert job.status() == "cancelled"
    with pytest.raises(ConflictError, match="was cancelled"):
        job.wait()


def test_an_interrupted_fit_leaves_no_job_running(client, monkeypatch):
    jobs, submit = [], client.submit
    monkeypatch.setattr(client, "submit", lambda *a, **k: jobs.append(submit(*a, **k)) or jobs[0])

    def interrupt(share, stage):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        client.fit(*LARGE, progress=interrupt, **SLOW)
    assert jobs[0].status() == "cancelled"


def test_errors_are_the_librarys_whether_they_come_early_or_late(client):
    with pytest.raises(InputError, match="Did you mean 'greedy'"):
        client.submit(SCORES, LABELS, method="gredy")
    method = {"name": "type1", "loss": "least_squares", "penalty": "l1", "lambda": 1e6}
    job = client.submit(SCORES, LABELS, method=method)
    with pytest.raises(InputError) as refusal:
        job.wait()
    assert refusal.value.code == "all_weights_zero"
    with pytest.raises(NotFoundError):
        client.job("absent").status()
