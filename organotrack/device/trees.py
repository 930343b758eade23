"""A random forest over uint8 features as plain arrays, and the two ways to run it."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta

VOTE = 1 << 16
"""What one tree shares among the classes. Whole numbers make every way of adding them up agree exactly."""
MAX_TREES = 200
"""So that float32 holds any sum of votes."""
MAX_DEPTH = 32


class Growth(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    trees: Annotated[int, Meta(ge=1, le=MAX_TREES)] = 30
    depth: Annotated[int, Meta(ge=1, le=MAX_DEPTH)] = 12
    least_leaf: Annotated[int, Meta(ge=1, le=10_000)] = 20
    """The fewest training pixels in a leaf."""
    tried: Annotated[float, Meta(gt=0, le=1)] = 0.67
    """The share of the features that each split chooses from."""

    def arguments(self) -> dict[str, Any]:
        """As scikit-learn and cuML both name them."""
        return {
            "n_estimators": self.trees,
            "max_depth": self.depth,
            "min_samples_leaf": self.least_leaf,
            "max_features": self.tried,
            "random_state": 0,
        }


@dataclass(frozen=True)
class Trees:
    """A row for each node, tree after tree. A leaf is its own child, and other children come after their parent."""

    roots: np.ndarray
    feature: np.ndarray
    limit: np.ndarray
    """A pixel goes to the second child if its feature is above this."""
    children: np.ndarray
    votes: np.ndarray
    """By node and class; 0 but in leaves."""

    @classmethod
    def of(cls, forest: Iterable[Any]) -> "Trees":
        """From scikit-learn's fitted trees, or its forest of them."""
        trees = [each.tree_ for each in forest]
        sizes = [tree.node_count for tree in trees]
        roots = np.cumsum(sizes) - sizes
        left, right, feature, threshold, value = (
            np.concatenate([getattr(tree, name) for tree in trees])
            for name in ("children_left", "children_right", "feature", "threshold", "value")
        )
        leaf, own = left < 0, np.arange(len(left))
        children = np.where(leaf, own, np.stack([left, right]) + roots.repeat(sizes)).T
        votes = np.zeros(value[:, 0].shape, np.int32)
        votes[leaf] = np.rint(VOTE * value[leaf, 0] / value[leaf, 0].sum(axis=1, keepdims=True))
        feature, limit = (np.where(leaf, 0, column).astype(np.uint8) for column in (feature, threshold))
        return cls(roots.astype(np.int32), feature, limit, np.ascontiguousarray(children, np.int32), votes)

    @property
    def is_leaf(self) -> np.ndarray:
        return self.children[:, 0] == np.arange(len(self.children))

    def check(self, features: int, classes: int) -> None:
        """Raises ValueError unless the arrays make a forest."""
        count = self.feature.size
        expected = {
            "roots": (np.int32, (self.roots.size,)),
            "feature": (np.uint8, (count,)),
            "limit": (np.uint8, (count,)),
            "children": (np.int32, (count, 2)),
            "votes": (np.int32, (count, classes)),
        }
        for name, array in vars(self).items():
            if (array.dtype, array.shape) != expected[name]:
                raise ValueError(f"its array '{name}' has the wrong type or shape")
        leaf, own = self.is_leaf, np.arange(count)
        reached = np.sort(np.concatenate([self.roots, self.children[~leaf].ravel()]))
        if not (
            1 <= len(self.roots) <= MAX_TREES
            and np.array_equal(reached, own)
            and np.array_equal(self.children[leaf, 1], own[leaf])
            and self.feature.max() < features
            and 0 <= self.votes.min() <= self.votes.max() <= VOTE
            and max(self.depths()) <= MAX_DEPTH
        ):
            raise ValueError("its nodes do not make trees")

    def depths(self) -> list[int]:
        """Of each tree, counted no further than one past `MAX_DEPTH`."""
        depths, inner = np.zeros(len(self.roots), int), ~self.is_leaf
        nodes, tree = self.roots, np.arange(len(self.roots))
        for depth in range(1, MAX_DEPTH + 2):
            nodes, tree = self.children[nodes[inner[nodes]]].ravel(), tree[inner[nodes]].repeat(2)
            depths[tree] = depth
        return depths.tolist()

    def table(self, features: int, levels: int) -> np.ndarray:
        """The sums of the votes for every combination of levels: an axis for each feature, then the classes.

        A leaf is a box in this table. Its votes are added and taken off at the box's corners, and
        running sums along each axis fill it.
        """
        low, high, leaves = self._boxes(features, levels)
        table = np.zeros((levels + 1,) * features + self.votes.shape[1:], np.int32)
        for corner in product((False, True), repeat=features):
            np.add.at(table, tuple(np.where(corner, high, low).T), (-1) ** sum(corner) * self.votes[leaves])
        for axis in range(features):
            layers = np.moveaxis(table, axis, 0)
            for level in range(1, levels):
                layers[level] += layers[level - 1]
        return table[(slice(levels),) * features]

    def _boxes(self, features: int, levels: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each leaf, the first level of each feature, the level after the last, and its node."""
        low = np.zeros((len(self.feature), features), np.intp)
        high, leaf, nodes = low + levels, self.is_leaf, self.roots
        while len(nodes := nodes[~leaf[nodes]]):
            (left, right), feature = self.children[nodes].T, self.feature[nodes]
            cut = np.clip(self.limit[nodes].astype(np.intp) + 1, low[nodes, feature], high[nodes, feature])
            low[left] = low[right] = low[nodes]
            high[left] = high[right] = high[nodes]
            high[left, feature] = low[right, feature] = cut
            nodes = np.concatenate([left, right])
        return low[leaf], high[leaf], np.flatnonzero(leaf)


class Walker:
    """Takes all pixels down each tree together, with NumPy or CuPy."""

    def __init__(self, trees: Trees, xp: Any) -> None:
        self._xp, self._starts = xp, list(zip(trees.roots.tolist(), trees.depths(), strict=True))
        self._feature, self._children = (
            xp.asarray(array.astype(np.intp).ravel()) for array in (trees.feature, trees.children)
        )
        self._limit, self._votes = xp.asarray(trees.limit), xp.asarray(trees.votes)
        self._batch = 1 << (14 if xp is np else 22)

    def __call__(self, levels: Any) -> Any:
        xp, (features, count) = self._xp, levels.shape
        sums = xp.zeros((count, self._votes.shape[1]), np.int32)
        for first in range(0, count, self._batch):
            rows = xp.ascontiguousarray(levels[:, first : first + self._batch].T).ravel()
            row = xp.arange(0, len(rows), features)
            for root, depth in self._starts:
                node = xp.full(len(row), root, np.intp)
                for _ in range(depth):
                    above = rows.take(row + self._feature.take(node)) > self._limit.take(node)
                    node = self._children.take(node + node + above)
                sums[first : first + self._batch] += self._votes.take(node, axis=0)
        return sums


def fit_with_sklearn(levels: np.ndarray, classes: np.ndarray, growth: Growth) -> Trees:
    """The trees of RandomForestClassifier, which itself garbles the warning filters if threads run it at once."""
    from sklearn.tree import DecisionTreeClassifier

    values, settings, count = levels.astype(np.float32), growth.arguments(), len(classes)
    seeds = np.random.RandomState(settings.pop("random_state")).randint(
        2**31 - 1, size=settings.pop("n_estimators")
    )
    grown = []
    for seed in seeds.tolist():
        drawn = np.bincount(np.random.RandomState(seed).randint(0, count, count), minlength=count)
        tree = DecisionTreeClassifier(**settings, random_state=seed)
        grown.append(tree.fit(values, classes, drawn.astype(float), check_input=False))
    return Trees.of(grown)
