"""Predictions of prices, of their quantiles and of topics; a crowd's votes; a hub's forecasts."""

import numpy as np
import pandas as pd

N_ROWS = 120
IDS = np.arange(N_ROWS) + 1
LEVELS = [0.1, 0.5, 0.9]
TOPICS = ["toxic", "very_toxic", "threat"]
PRICES = np.random.default_rng(0).lognormal(12, 0.4, N_ROWS).round(2)
FLAGS = (np.random.default_rng(0).random((N_ROWS, 3)) < 0.4).astype(int)


def estimates():
    rng = np.random.default_rng(1)
    return {name: (PRICES * rng.lognormal(0, 0.15, N_ROWS)).round(2) for name in ("ridge", "tree")}


def quantiles():
    return {name: np.outer(own, [0.8, 1, 1.25]).round(2) for name, own in estimates().items()}


def chances():
    rng = np.random.default_rng(1)
    logits = {name: 2 * FLAGS - 1 + rng.normal(size=FLAGS.shape) for name in ("cnn", "svm")}
    return {name: (1 / (1 + np.exp(-own))).round(5) for name, own in logits.items()}


def crowd():
    """The long votes, the true classes, and the votes with a column for each worker."""
    rng = np.random.default_rng(2)
    classes = ["bird", "cat", "dog"]
    truth = rng.choice(classes, N_ROWS)
    cast = np.where(rng.random((5, N_ROWS)) < 0.7, truth, rng.choice(classes, (5, N_ROWS)))
    table = pd.DataFrame(cast.T, index=IDS, columns=[f"w{j}" for j in range(5)])
    table = table.where(rng.random(table.shape).argsort(axis=1) < 3)
    long = table.rename_axis("task").reset_index().melt("task", None, "worker", "label").dropna()
    return long.sample(frac=1, random_state=0), truth, table


class Hub:
    """Two teams' forecasts. The second skipped a place, and never gives the lowest level."""

    def __init__(self):
        rng = np.random.default_rng(3)
        weeks = pd.date_range("2024-01-06", periods=12, freq="7D").astype(str)
        places = ["01", "02", "US"]
        self.observed = pd.DataFrame(
            [(w, p) for w in weeks for p in places], columns=["date", "location"]
        )
        self.observed["observation"] = rng.integers(100, 900, len(self.observed))
        keys = [
            (weeks[t], "inc flu", h, p, weeks[t + h])
            for t in range(10)
            for h in (1, 2)
            for p in places
        ]
        self.keys = pd.DataFrame(
            keys, columns=["origin_date", "target", "horizon", "location", "target_end_date"]
        )
        lookup = self.observed.set_index(["date", "location"])["observation"]
        self.labels = np.array([lookup[key[4], key[3]] for key in keys])
        self.scores = {
            name: np.outer(self.labels * rng.lognormal(0, 0.15, len(keys)), [0.8, 1, 1.25]).round(2)
            for name in ("team-a", "team-b")
        }
        self.scores["team-b"][self.keys["location"] == "02"] = np.nan
        self.scores["team-b"][:, 0] = np.nan
        parts = [
            self.keys.assign(model_id=name, output_type=kind, output_type_id=level, value=own[:, k])
            for name, own in self.scores.items()
            for kind, level, k in [
                *(("quantile", q, k) for k, q in enumerate(LEVELS)),
                ("mean", "NA", 1),
            ]
        ]
        self.forecasts = pd.concat(parts).dropna().sample(frac=1, random_state=0)

    def submissions(self):
        """As teams send them: a file for each week, with no column for the model."""
        groups = self.forecasts.groupby(["model_id", "origin_date"])
        return {
            f"{team}/{week}-{team}.csv": rows.drop(columns="model_id")
            for (team, week), rows in groups
        }
