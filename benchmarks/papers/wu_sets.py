"""Wu's two-class data sets, rebuilt from public ones. ImageAes and gisette are not available."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

# These five views have the 573 features that the paper counts; the Fourier view would add 76.
MFEAT_VIEWS = tuple(f"sets/mfeat_{view}" for view in ("fac", "kar", "mor", "pix", "zer"))


@dataclass(frozen=True)
class Recipe:
    """How to build a set. Without `negative`, every other class is negative.

    `family` names the tasks of the history that share the set's source or subject, if any do.
    """

    files: tuple[str, ...]
    positive: tuple[object, ...]
    negative: tuple[object, ...] = ()
    family: str | None = None


RECIPES = {
    "heart": Recipe(("sets/heart_statlog",), ("present",), family="heart"),
    "mfeat1": Recipe(MFEAT_VIEWS, (1,), (0,)),
    "mfeat2": Recipe(MFEAT_VIEWS, (3,), (2,)),
    "mfeat3": Recipe(MFEAT_VIEWS, (5,), (4,)),
    "mfeat4": Recipe(MFEAT_VIEWS, (7,), (6,)),
    "biodeg": Recipe(("sets/qsar_biodeg",), ("RB",)),
    "germannoise": Recipe(("fd121/statlog-german-credit",), (1,), family="german"),
    "hillvalleynoise": Recipe(("sets/hill_valley_noise",), (1,), family="hill_valley"),
    "hillvalleynonoise": Recipe(("sets/hill_valley",), (1,), family="hill_valley"),
    "thyroidnoise": Recipe(("sets/new_thyroid",), (2, 3), family="hypothyroid"),
    "winered": Recipe(("sets/wine_quality_red",), (6, 7, 8), family="wine_quality"),
    "yeast01": Recipe(("sets/yeast",), ("NUC",), ("CYT",), family="yeast"),
    "yeast23": Recipe(("sets/yeast",), ("ME3",), ("MIT",), family="yeast"),
    "splice": Recipe(("sets/splice",), ("EI", "IE"), family="splice"),
    "svmguide3": Recipe(("sets/svmguide3",), (1,)),
}


@cache
def load_set(data: Path, name: str) -> tuple[np.ndarray, np.ndarray]:
    """[n, d] features and [n] labels of 0 and 1. Text becomes its rank, as in LIBSVM's splice."""
    recipe = RECIPES[name]
    tables = [pd.read_csv(data / f"{file}.csv.gz") for file in recipe.files]
    target = tables[0]["target"]
    columns = [
        column if pd.api.types.is_numeric_dtype(column) else pd.factorize(column, sort=True)[0]
        for table in tables
        for _, column in table.drop(columns="target").items()
    ]
    positive = target.isin(recipe.positive).to_numpy()
    negative = target.isin(recipe.negative).to_numpy() if recipe.negative else ~positive
    kept = positive | negative
    return np.column_stack(columns).astype(float)[kept], positive[kept].astype(int)
