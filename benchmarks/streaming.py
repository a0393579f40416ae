"""Peak memory of `stackweights predict` on files that are far larger than it.

Run `python -m benchmarks.streaming`. It needs about 5 GB in the temporary folder.
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

import stackweights
from benchmarks.harness import simulate

MODELS = ("lgb", "rf", "nn")
_BATCH_ROWS = 500_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=50_000_000)
    n_batches = max(1, parser.parse_args().rows // _BATCH_ROWS)
    scores, labels = simulate(_BATCH_ROWS, len(MODELS), 2)
    scores = scores[:, :, 1].round(6)
    combiner = stackweights.fit(scores[:3_000], labels[:3_000], models=MODELS).combiner
    expected = n_batches * combiner.predict_proba(scores)[:, 1].sum()
    print("| file | rows | size | peak memory | CPU time |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        combiner.save(saved := Path(folder, "combiner.json"))
        for ending, writer in (
            ("parquet", pyarrow.parquet.ParquetWriter),
            ("csv", pyarrow.csv.CSVWriter),
        ):
            source, out = Path(folder, f"test.{ending}"), Path(folder, f"out.{ending}")
            with writer(source, _batch(scores, 0).schema) as file:
                for number in range(n_batches):
                    file.write_table(_batch(scores, number))
            peak, seconds = _measure("predict", saved, source, "--out", out)
            assert np.isclose(sum(_totals(out)), expected, rtol=1e-9)
            size = source.stat().st_size / 1e6
            print(
                f"| {ending} | {n_batches * _BATCH_ROWS:,} | {size:,.0f} MB | {peak / 1e6:,.0f} MB "
                f"| {seconds:.0f} s |",
                flush=True,
            )
            source.unlink()
            out.unlink()


def _batch(scores: np.ndarray, number: int) -> pa.Table:
    ids = np.arange(len(scores)) + number * len(scores)
    return pa.table({"id": ids, **dict(zip(MODELS, scores.T, strict=True))})


def _measure(*arguments: object) -> tuple[int, float]:
    """The command's peak resident bytes, and its seconds of CPU."""
    # A child's peak starts from its parent's, so a small process in between starts the command.
    command = [sys.executable, "-m", "stackweights", *map(str, arguments)]
    launcher = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
        "used = resource.getrusage(resource.RUSAGE_CHILDREN);"
        "print(used.ru_maxrss, used.ru_utime + used.ru_stime)"
    )
    peak, seconds = subprocess.check_output([sys.executable, "-c", launcher, *command]).split()
    return int(peak) * (1 if sys.platform == "darwin" else 1024), float(seconds)


def _totals(path: Path) -> Iterator[float]:
    """Of the positive class's probabilities, batch by batch."""
    if path.suffix == ".csv":
        batches = pyarrow.csv.open_csv(
            path, convert_options=pyarrow.csv.ConvertOptions(include_columns=["1"])
        )
    else:
        batches = pyarrow.parquet.ParquetFile(path).iter_batches(columns=["1"])
    return (batch["1"].to_numpy().sum() for batch in batches)


if __name__ == "__main__":
    main()
