"""The network from evidence to a combiner. It treats the models as a set.

It is written against an array namespace, so that training differentiates the very code that
runs here in numpy. `benchmarks/combiner_prior` trains it.
"""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

SHIPPED_NETWORK = Path(__file__).parents[1] / "data" / "combiners.npz"
BLOCKS = 2
MODEL_OUTPUTS, TASK_OUTPUTS = 3, 7
_LEFT_OUT = -1e9

Array = Any  # numpy's or JAX's
Weights = Mapping[str, Array]


class Proposal(NamedTuple):
    """A linear pool, a log pool and offsets, whose sum is the logits."""

    weights: Array  # [M] summing to 1
    exponents: Array  # [M]
    power: Array
    floor: Array
    log_weights: Array  # [M]
    log_floor: Array
    offset_shares: Array  # [3] of `Evidence.offsets`


def propose(
    network: Weights, features: Array, kinship: Array, is_model: Array, xp: Any = np
) -> Proposal:
    """`is_model` is [M] of 1, and 0 for the padding of a batch."""

    def layer(name: str, values: Array) -> Array:
        return values @ network[name] + network[f"{name}_bias"]

    def bend(values: Array) -> Array:
        return values * (1 + xp.tanh(values / 2)) / 2

    def shares(logits: Array) -> Array:
        logits = xp.where(is_model > 0, logits, _LEFT_OUT)
        powers = xp.exp(logits - logits.max())
        return powers / powers.sum()

    def bounded(logs: Array, reach: float) -> Array:
        return xp.exp(reach * xp.tanh(logs / reach))

    def summary(name: str, states: Array) -> Array:
        """The mean model, and the mean of those that the network attends to."""
        attended = shares(layer(name, states)[:, 0]) @ states
        return xp.concatenate([is_model @ states / is_model.sum(), attended])

    states = bend(layer("input", features))
    for block in range(BLOCKS):
        inner = layer(f"own{block}", xp.concatenate([states, kinship @ states], axis=1))
        inner = inner + layer(f"all{block}", summary(f"attention{block}", states))
        states = states + layer(f"out{block}", bend(inner))
    by_model = layer("models", xp.concatenate([states, features], axis=1))
    task = layer("task", summary("attention", states))
    return Proposal(
        weights=shares(by_model[:, 0]),
        exponents=bounded(by_model[:, 1], 2.5),
        power=0.8 * bounded(task[0], 4),
        floor=0.003 * bounded(task[1], 5),
        log_weights=0.2 * bounded(task[2], 5) * shares(by_model[:, 2]),
        log_floor=0.01 * bounded(task[3], 4),
        offset_shares=0.3 * task[4:],
    )


@cache
def shipped_network() -> Weights:
    with np.load(SHIPPED_NETWORK) as file:
        return {name: file[name].astype(np.float64) for name in file}
