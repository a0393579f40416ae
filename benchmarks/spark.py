"""Does the SQL export give the library's probabilities on Spark? It needs pyspark and Java."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from pyspark.sql import SparkSession

import stackweights
from benchmarks.harness import print_table, simulate

SETTINGS = {
    "spark.sql.ansi.doubleQuotedIdentifiers": "true",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
}


def difference(spark: SparkSession, folder: Path, missing: str) -> float:
    scores, labels = simulate(2_000, 4, 2)
    frame = pd.DataFrame(scores[:, :, 1], columns=["a", "b", "c", "d"])
    combiner = stackweights.fit(frame, labels, evaluate=False).combiner
    if missing == "skip":
        frame = frame.mask(np.random.default_rng(0).random(frame.shape) < 0.3)
    frame.reset_index(names="id").to_parquet(folder / f"{missing}.parquet")
    combiner.export(folder / "combiner.sql", missing=missing)
    query = (folder / "combiner.sql").read_text()
    query = query.replace(" AS MATERIALIZED (", " AS (").replace("DOUBLE PRECISION", "DOUBLE")
    spark.read.parquet(str(folder / f"{missing}.parquet")).createOrReplaceTempView("scores")
    found = np.array([row[2:] for row in sorted(spark.sql(query).collect())])
    return float(np.abs(found - combiner.predict_proba(frame, missing=missing)).max())


def main() -> None:
    spark = SparkSession.builder.master("local[1]").config(map=SETTINGS).getOrCreate()
    with tempfile.TemporaryDirectory() as folder:
        rows = ([m, f"{difference(spark, Path(folder), m):.1e}"] for m in ("error", "skip"))
        print_table(["missing", f"largest difference on Spark {spark.version}"], rows)
    spark.stop()


if __name__ == "__main__":
    main()
