"""Forests on the GPU: cuML fits them, and nvForest, its inference engine, runs them."""

from typing import Any

import numpy as np

from organotrack.device.base import Array, Device
from organotrack.device.trees import Growth, Trees, Walker

_BATCH_VALUES = 1 << 26


def fit(levels: np.ndarray, classes: np.ndarray, growth: Growth) -> Trees:
    from cuml.ensemble import RandomForestClassifier

    forest = RandomForestClassifier(
        **growth.arguments(), n_streams=1
    )  # one stream gives the same trees each time
    return Trees.of(forest.fit(levels.astype(np.float32, order="F"), classes).as_sklearn())


class Voter:
    """Gives exactly the sums of `Walker`, since float32 holds every sum of votes."""

    def __init__(self, trees: Trees, features: int, xp: Any) -> None:
        import nvforest

        self._xp, self._batch, self._classes = xp, _BATCH_VALUES // features, trees.votes.shape[1]
        self._forest = nvforest.load_from_treelite_model(
            _as_treelite(trees, features), device="cpu" if xp is np else "gpu", precision="single"
        )

    def __call__(self, levels: Array) -> Array:
        sums = self._xp.empty((levels.shape[1], self._classes), np.int32)
        for first in range(0, len(sums), self._batch):
            rows = levels[:, first : first + self._batch].T.astype(np.float32, order="C")
            sums[first : first + self._batch] = self._forest.predict_proba(rows).astype(np.int32)
        return sums


def disagreement(device: Device) -> str | None:
    """The first step that goes wrong on a small forest."""
    levels = np.random.default_rng(0).integers(0, 64, (2, 2000), np.uint8)
    classes = (levels[0] > 20).astype(np.int32) + (levels[1] > 40)
    trees = fit(levels.T, classes, Growth(trees=4, depth=5, least_leaf=2, tried=1.0))
    trees.check(2, 3)
    expected = Walker(trees, np)(levels)
    if np.mean(expected.argmax(axis=1) == classes) < 0.95:
        return "fit"
    found = device.download(Voter(trees, 2, device.xp)(device.upload(levels)))
    return None if np.array_equal(found, expected) else "vote"


def _as_treelite(trees: Trees, features: int) -> Any:
    from treelite.model_builder import Metadata, ModelBuilder, PostProcessorFunc, TreeAnnotation

    count, classes = len(trees.roots), trees.votes.shape[1]
    builder = ModelBuilder(
        threshold_type="float32",
        leaf_output_type="float32",
        metadata=Metadata(features, "kMultiClf", False, 1, [classes], (1, classes)),
        tree_annotation=TreeAnnotation(count, [0] * count, [-1] * count),
        postprocessor=PostProcessorFunc("identity_multiclass"),
        base_scores=[0.0] * classes,
    )
    feature, limit, children = (array.tolist() for array in (trees.feature, trees.limit, trees.children))
    for root in trees.roots.tolist():
        builder.start_tree()
        nodes = [root]
        for node in nodes:
            builder.start_node(node)
            left, right = children[node]
            if left == node:
                builder.leaf(trees.votes[node].astype(float).tolist())
            else:
                builder.numerical_test(
                    feature[node],
                    limit[node] + 0.5,
                    default_left=True,
                    opname="<",
                    left_child_key=left,
                    right_child_key=right,
                )
                nodes += left, right
            builder.end_node()
        builder.end_tree()
    return builder.commit()
