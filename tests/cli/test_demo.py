import re
import socket
import tempfile

import psutil


def test_the_demo_fits_over_http_and_leaves_nothing_behind(run, monkeypatch, tmp_path):
    # The demo must keep to its own database and need no key, whatever the user has set.
    monkeypatch.setenv("STACKWEIGHTS_DATABASE_URL", f"sqlite:///{tmp_path / 'users.db'}")
    monkeypatch.setenv("STACKWEIGHTS_AUTH", "required")
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    children = set(psutil.Process().children())
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{closed.getsockname()[1]}")
        outcome = run("demo")
    assert outcome.status == 0, outcome.err
    assert re.search(r"POST http://127\.0\.0\.1:\d+/fit-weights", outcome.out)
    assert re.search(r"^random_forest +0\.\d{3}", outcome.out, re.MULTILINE)
    assert re.search(r"^test rows +rmse +mae\ncombiner +5\d\.", outcome.out, re.MULTILINE)
    rows = [line.rsplit(maxsplit=2) for line in outcome.out.splitlines()[-3:]]
    assert [row[0].split(" (")[0] for row in rows] == [
        "combiner",
        "equal weights",
        "best single model",
    ]
    assert all(0.9 < float(row[1]) <= 1 for row in rows)
    assert float(rows[0][2]) < float(rows[1][2])
    assert set(psutil.Process().children()) <= children
    assert list(tmp_path.iterdir()) == []
