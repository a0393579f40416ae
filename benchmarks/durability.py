"""Queue jobs on Postgres while workers, the server and the database are killed in turn.

It passes if each job ends once, with the weights that the library finds.
"""

import argparse
import contextlib
import itertools
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.harness import print_table
from benchmarks.servers import Postgres, Server, Worker, durability, free_port
from stackweights.service.storage.database import Database

_FAULTS = ("worker", "server", "worker", "database")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=2_000)
    parser.add_argument("--kills", type=int, default=16)
    options = parser.parse_args()
    faults = list(itertools.islice(itertools.cycle(_FAULTS), options.kills))
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        postgres = stack.enter_context(Postgres())
        url = postgres.create_database()
        settings = durability.SETTINGS | {"database_url": url, "port": free_port()}

        def start(kind: type[Worker]) -> Worker:
            stack.callback((process := kind(folder, **settings)).stop)
            return process.wait()

        database, server, workers = Database(url), start(Server), [start(Worker), start(Worker)]
        with durability.submitting(server.url, options.jobs) as submitted:
            for number, fault in enumerate(faults, 1):
                durability.wait_for_successes(database, options.jobs * number // (len(faults) + 4))
                if fault == "worker":
                    durability.kill_during_a_job(workers.pop(0), database)
                    workers.append(start(Worker))
                elif fault == "server":
                    server.kill()
                    server = start(Server)
                else:
                    postgres.stop()
                    postgres.start()
            paths = submitted.result()
        jobs = durability.check_each_ended_once(server, database, paths)
    lines = [(f"kills of a {name}", count) for name, count in Counter(faults).items()]
    lines.append(("jobs started more than once", sum(job["attempts"] > 1 for job in jobs)))
    lines.append(("jobs stored once, with the library's weights", len(jobs)))
    print_table(("what", "count"), ((what, f"{count:,}") for what, count in lines))


if __name__ == "__main__":
    main()
