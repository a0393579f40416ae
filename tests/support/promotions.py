"""Promotions, racing moves and fits against several servers, for tests and for a benchmark."""

import itertools
import math
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx

from support.http import fit_body

ROW = {"rf": [[0.0, 1.0]], "svm": [[1.0, 0.0]]}


def weighted(share):
    """A combiner that gives `ROW` the probability `share`."""
    described = {"format": 1, "kind": "linear", "models": ["rf", "svm"], "classes": ["no", "yes"]}
    return described | {"weights": [share, 1 - share]}


def upload(client, name, share=0.5):
    response = client.post("/combiners", json={"combiner": weighted(share), "name": name})
    assert response.status_code == 201, response.text
    return response.json()


def predict(client, combiner):
    return client.post("/predict", json={"combiner": combiner, "scores": ROW})


def at_once(servers, count, send):
    """`send(client, i)` from `count` threads that start together, spread over the servers."""
    start = threading.Barrier(count)

    def one(i):
        start.wait()
        return send(servers[i % len(servers)].client, i)

    with ThreadPoolExecutor(count) as threads:
        return list(threads.map(one, range(count)))


def race_moves(servers, name, count):
    """The statuses of moves with one `expected`, and whether the alias has the winner's version."""
    client, path = servers[0].client, f"/aliases/{name}@live"
    ids = [upload(client, name)["id"] for _ in range(count + 1)]
    client.put(path, json={"combiner": ids[-1]}).raise_for_status()
    answers = at_once(
        servers, count, lambda own, i: own.put(path, json={"combiner": ids[i], "expected": ids[-1]})
    )
    winners = [ids[i] for i, answer in enumerate(answers) if answer.is_success]
    moves = [move["combiner"] for move in client.get(path).json()["history"]]
    return Counter(answer.status_code for answer in answers), moves == [ids[-1], *winners]


def race_fits(servers, name, count):
    """The versions that fits under one name get."""
    answers = at_once(
        servers, count, lambda own, i: own.post("/fit-weights", json=fit_body(i, name=name))
    )
    return sorted(answer.raise_for_status().json()["version"] for answer in answers)


def promote_under_load(servers, name, moves, callers=4):
    """Counts of `right`, `stale` and `failed` predictions, while every third move is a rollback."""
    alias, stop = f"{name}@live", threading.Event()
    shares = [(i + 1) / (moves + 2) for i in range(moves + 1)]
    ids = [upload(servers[0].client, name, share)["id"] for share in shares]
    expected = {one: predict(servers[0].client, one).json()["probabilities"] for one in ids}

    def move(i):
        client, began = servers[i % len(servers)].client, time.monotonic()
        if i % 3 == 2:
            answer = client.post(f"/aliases/{alias}/rollback")
        else:
            answer = client.put(f"/aliases/{alias}", json={"combiner": ids[i]})
        return began, time.monotonic(), answer.raise_for_status().json()["combiner"]

    def ask(client):
        began, answer = time.monotonic(), predict(client, alias)
        return began, time.monotonic(), answer

    def keep_asking(i):
        server = servers[i % len(servers)]
        with httpx.Client(base_url=server.url, headers=server.client.headers, timeout=300) as own:
            return [ask(own) for _ in iter(stop.is_set, True)]

    made, asked = [move(0)], []
    with ThreadPoolExecutor(callers) as threads:
        streams = threads.map(keep_asking, range(callers))
        try:
            for i in range(1, moves + 1):
                made.append(move(i))
                asked.append(ask(servers[(i + 1) % len(servers)].client))
        finally:
            stop.set()
        asked += itertools.chain(*streams)
    # A version may answer from when the move to it began until the move away from it had ended.
    ends = [ended for _, ended, _ in made[1:]] + [math.inf]
    spans = [(one, began, end) for (began, _, one), end in zip(made, ends, strict=True)]

    def judge(began, ended, response):
        if not response.is_success:
            return "failed"
        answer = response.json()
        allowed = {one for one, start, end in spans if start <= ended and began <= end}
        is_right = answer["id"] in allowed and answer["probabilities"] == expected[answer["id"]]
        return "right" if is_right else "stale"

    return Counter(itertools.starmap(judge, asked))
