"""The public `stackweights.Metric`."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import get_args

from stackweights.core.fields import Fields
from stackweights.metrics.metric import Needs


@dataclass(frozen=True)
class Metric:
    """Your own `function(y_true, y_pred)` as the `metric` of a fit in the library.

    `y_true` holds the labels as you gave them. `needs` says what `y_pred` is:

    - `"labels"`: the predicted classes, or [n, labels] of 0 and 1. The default where there are any.
    - `"probabilities"`: [n, classes] or [n, labels]; of two classes, [n] for the positive one.
    - `"values"`: [n] numbers, [n, levels] quantiles, or the [n] expected grades of an ordinal fit.

    A function with a `sample_weight` argument gets the rows' weights. Any other sees each row
    repeated in proportion to its weight. It is called on subsets of the rows, from several threads.
    `name` is what the report calls it: by default the function's.
    """

    function: Callable[..., float]
    _: KW_ONLY
    higher_is_better: bool
    needs: Needs | None = None
    name: str | None = None

    def __post_init__(self) -> None:
        given = Fields(vars(self), "metric")
        if not callable(self.function):
            given.refuse("function", "Give a function of (y_true, y_pred).")
        given.require("higher_is_better")
        given.flag("higher_is_better", None)
        given.choice("needs", get_args(Needs), None)
        if given.text("name", None) == "":
            given.refuse("name", "Give a name, or leave it out.")
