"""Two servers on one Postgres: promotions under a stream of predictions, and racing writers.

python -m benchmarks.promotion
"""

import contextlib
import tempfile
from pathlib import Path

from benchmarks.harness import print_table
from benchmarks.servers import Postgres, Server
from support.promotions import promote_under_load, race_fits, race_moves

MOVES, RACERS, FITS = 200, 20, 50


def main() -> None:
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        url = stack.enter_context(Postgres()).create_database()
        servers = [Server(folder, database_url=url, auth="required") for _ in range(2)]
        for server in servers:
            stack.callback(server.stop)
        key = servers[0].wait().create_key()
        for server in servers:
            server.wait().client.headers["X-API-Key"] = key
        outcomes = promote_under_load(servers, "streamed", MOVES)
        statuses, is_recorded = race_moves(servers, "raced", RACERS)
        versions = race_fits(servers, "fitted", FITS)
    predictions = ", ".join(f"{outcomes[kind]:,} {kind}" for kind in ("right", "stale", "failed"))
    rows = [
        (f"predictions during {MOVES} promotions and rollbacks", predictions),
        (f"{RACERS} moves with one `expected`", f"{statuses[200]} won, {statuses[409]} got 409"),
        (f"{FITS} fits at once under one name", f"{len(set(versions))} different versions"),
    ]
    print_table(("job", "outcome"), rows)
    is_sound = set(outcomes) == {"right"} and statuses == {200: 1, 409: RACERS - 1} and is_recorded
    raise SystemExit(not (is_sound and versions == list(range(1, FITS + 1))))


if __name__ == "__main__":
    main()
