"""Extra trees from meta-features to the algorithms' ranks. Sim is the share of shared leaves."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from stackweights.core.dataset import Floats, Indices
from stackweights.prior.history import History

_TREES = 100
_SMALLEST_LEAF = 3
_MOST_LEAVES = 128
_LOGISTIC_SCALE = 1.702  # brings the logistic function within 0.01 of the normal distribution's


@dataclass(frozen=True, eq=False)
class Forest:
    """The nodes of all the trees, in [nodes] arrays. A leaf is its own left and right child."""

    roots: Indices
    feature: Indices
    threshold: Floats
    left: Indices
    right: Indices

    @cached_property
    def _splits_by_depth(self) -> list[Indices]:
        levels, nodes = [], self.roots
        while len(nodes := nodes[self.left[nodes] != nodes]):
            levels.append(nodes)
            nodes = np.concatenate([self.left[nodes], self.right[nodes]])
        return levels

    def leaves(self, vectors: Floats) -> Indices:
        """[trees, tasks]: the leaf that each task falls in."""
        tasks = np.arange(len(vectors))
        nodes = np.repeat(self.roots[:, None], len(vectors), axis=1)
        for _ in self._splits_by_depth:
            goes_left = vectors[tasks, self.feature[nodes]] <= self.threshold[nodes]
            nodes = np.where(goes_left, self.left[nodes], self.right[nodes])
        return nodes.astype(np.min_scalar_type(len(self.left)))

    def similarities(self, vector: Floats, uncertainty: Floats, leaves: Indices) -> Floats:
        """[tasks] expected shares. At a split on an absent value the new task goes both ways."""
        room, spread = self.threshold - vector[self.feature], uncertainty[self.feature]
        soft = 0.5 + 0.5 * np.tanh(_LOGISTIC_SCALE / 2 * room / np.maximum(spread, 1e-9))
        to_left = np.where(spread > 0, soft, room >= 0)
        mass = np.zeros(len(room))
        mass[self.roots] = 1
        for nodes in self._splits_by_depth:
            mass[self.left[nodes]] = mass[nodes] * to_left[nodes]
            mass[self.right[nodes]] = mass[nodes] * (1 - to_left[nodes])
        shares = np.zeros(leaves.shape[1])
        for tree in leaves:
            shares += mass.take(tree)
        return shares / len(leaves)

    def to_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name).tolist() for name in self.__dataclass_fields__}

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> "Forest":
        return cls(**{name: np.array(array) for name, array in values.items()})


def fit_forest(vectors: Floats, history: History, seed: int) -> Forest | None:
    """None when too few tasks have scores to split them."""
    from sklearn.ensemble import ExtraTreesRegressor

    ranks, has_scores = history.ranks()
    scored = np.flatnonzero(has_scores)
    if len(scored) < 2 * _SMALLEST_LEAF:
        return None
    regressor = ExtraTreesRegressor(
        _TREES, min_samples_leaf=_SMALLEST_LEAF, max_leaf_nodes=_MOST_LEAVES, random_state=seed
    )
    trees = [one.tree_ for one in regressor.fit(vectors[scored], ranks[scored]).estimators_]
    sizes = [tree.node_count for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])
    feature, threshold, left, right = (
        np.concatenate([getattr(tree, name) for tree in trees])
        for name in ("feature", "threshold", "children_left", "children_right")
    )
    is_leaf, own, start = left < 0, np.arange(len(left)), np.repeat(roots, sizes)
    return Forest(
        roots,
        np.where(is_leaf, 0, feature),
        np.where(is_leaf, 0, threshold.round(5)),
        np.where(is_leaf, own, left + start),
        np.where(is_leaf, own, right + start),
    )
