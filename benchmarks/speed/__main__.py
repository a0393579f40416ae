"""Time Stackweights beside the fastest peer for each job, in one run."""

import importlib
import os
import pkgutil
import platform

from benchmarks import speed
from benchmarks.harness import ROW_HEADER, parser_with_data, print_table


def main() -> None:
    names = (module.name for module in pkgutil.iter_modules(speed.__path__))
    topics = [name for name in names if not name.startswith("_")]
    parser = parser_with_data(__doc__)
    parser.add_argument("--only", nargs="+", choices=topics, default=topics, metavar="TOPIC")
    arguments = parser.parse_args()
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    for topic in arguments.only:
        print(f"\n### {topic}\n")
        rows = importlib.import_module(f"benchmarks.speed.{topic}").rows(arguments.data)
        print_table(ROW_HEADER, (row.cells() for row in rows))


if __name__ == "__main__":
    main()
