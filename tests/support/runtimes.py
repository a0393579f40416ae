"""Run a combiner's exports as their users would. Each gives labels and [n, N] probabilities."""

import json
import sqlite3
from contextlib import closing

import numpy as np
import onnx
import onnxruntime
import psycopg


def run_onnx(model, scores):
    onnx.checker.check_model(model, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    labels, probabilities = session.run(["label", "probabilities"], {"scores": scores})
    return labels.tolist(), probabilities


def load_python(source):
    module = {}
    exec(compile(source, "combiner.py", "exec"), module)
    return module


def run_python(source, scores):
    module = load_python(source)
    return module["predict"](scores).tolist(), module["predict_proba"](scores)


def score_columns(document, scores, models=None):
    """The table that the documentation describes, for plain names."""
    classes, required = document["classes"], models or document["required_models"]
    columns = {}
    for model in required:
        own = scores[:, document["models"].index(model)]
        two_margins = document["score_types"][model] == "margin"
        if len(classes) == 2 and not (two_margins and np.ndim(document.get("weights", [])) > 1):
            positive = classes.index(document["positive_class"])
            columns[model] = (own[:, positive] - two_margins * own[:, 1 - positive]).tolist()
        elif len(required) * len(classes) > 800:
            columns[model] = own.tolist()
        else:
            names = [c if isinstance(c, str) else json.dumps(c) for c in classes]
            columns.update(zip([f"{model}_{c}" for c in names], own.T.tolist(), strict=True))
    return columns


def query_sqlite(query, columns):
    """The result's column names and rows."""
    with closing(sqlite3.connect(":memory:")) as connection:
        create, rows = _table(columns)
        connection.execute(create)
        connection.executemany(f"INSERT INTO scores VALUES (?{', ?' * len(columns)})", rows)
        return _fetch(connection.execute(query.decode()))


def query_postgres(url, query, columns):
    with psycopg.connect(url) as connection:
        create, rows = _table(columns)
        connection.execute(create)
        with connection.cursor().copy("COPY scores FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)
        connection.execute("ANALYZE scores")
        return _fetch(connection.execute(query.decode()))


def query_duckdb(query, columns):
    import duckdb

    with closing(duckdb.connect()) as connection:
        create, rows = _table(columns)
        connection.execute(create.replace("JSONB", "JSON"))
        connection.executemany(f"INSERT INTO scores VALUES (?{', ?' * len(columns)})", rows)
        cursor = connection.execute(query.decode())
        return [column[0] for column in cursor.description], sorted(cursor.fetchall())


def predictions(result):
    _, rows = result
    return [row[1] for row in rows], np.array([row[2:] for row in rows], dtype=float)


def _table(columns):
    definitions = ["id INTEGER"]
    for name, values in columns.items():
        kind = "JSONB" if isinstance(values[0], list) else "DOUBLE PRECISION"
        definitions.append('"{}" {}'.format(name.replace('"', '""'), kind))
    rows = [
        [row_id, *(json.dumps(value) if isinstance(value, list) else value for value in row)]
        for row_id, row in enumerate(zip(*columns.values(), strict=True))
    ]
    return f"CREATE TEMPORARY TABLE scores ({', '.join(definitions)})", rows


def _fetch(cursor):
    return [column[0] for column in cursor.description], sorted(cursor, key=lambda row: row[0])
