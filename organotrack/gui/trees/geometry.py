"""Which branches a view of the forest shows, and where. The cost follows the pixels, not the spots."""

from dataclasses import dataclass

import numpy as np

from organotrack.gui.model.forest import Forest

LEGIBLE_PX = 3
"""A dividing subtree that is lower than this is drawn as one block."""


@dataclass(frozen=True)
class Viewport:
    left: float
    top: float
    width: float
    height: float
    """The part of the widget that holds trees."""
    first_frame: float
    frame_px: float
    first_row: float
    row_px: float

    def x(self, t: np.ndarray | float) -> np.ndarray:
        return self.left + (np.asarray(t) - self.first_frame) * self.frame_px

    def y(self, row: np.ndarray | float) -> np.ndarray:
        return self.top + (np.asarray(row) - self.first_row) * self.row_px

    def frame_at(self, x: float) -> float:
        return self.first_frame + (x - self.left) / self.frame_px

    def row_at(self, y: float) -> float:
        return self.first_row + (y - self.top) / self.row_px


class Branching:
    def __init__(self, forest: Forest, view: Viewport) -> None:
        branches, t = forest.branches, forest.lineage.spots.t
        # One tree for each line of pixels at most.
        rows = view.first_row + np.arange(view.height) / view.row_px
        places = np.unique(forest.edges.searchsorted(rows, "right") - 1)
        self.roots = forest.order[places[(places >= 0) & (places < len(forest.order))]]
        tall = branches.width[self.roots] * view.row_px >= LEGIBLE_PX
        tracks = np.concatenate([self.roots[~tall], forest.tracks_in(self.roots[tall])])
        parent = np.where(branches.parent[tracks] < 0, tracks, branches.parent[tracks])
        y, parent_y = view.y(forest.rows(tracks)), view.y(forest.rows(parent))
        height = branches.width[tracks] * view.row_px
        shown = (parent == tracks) | (branches.width[parent] * view.row_px >= LEGIBLE_PX)
        shown &= (np.maximum(y, parent_y) > view.top) & (np.minimum(y, parent_y) < view.top + view.height)

        self.tracks, self.y, self.parent_y, self.height = (
            tracks[shown],
            y[shown],
            parent_y[shown],
            height[shown],
        )
        mother, last = branches.mother[self.tracks], t[branches.last[self.tracks]]
        self.divides = branches.end[self.tracks] > last
        self.block = self.divides & (self.height < LEGIBLE_PX)
        self.start = view.x(t[np.where(mother < 0, branches.first[self.tracks], mother)])
        self.stop = view.x(np.where(self.block, branches.end[self.tracks], last))

    def nearest(self, x: float, y: float, reach: float) -> tuple[int, bool] | None:
        """The track at a point, and whether the point is on the upright line from its mother."""
        if not len(self.tracks):
            return None
        level = np.hypot(np.clip(x, self.start, self.stop) - x, self.y - y)
        low, high = np.minimum(self.y, self.parent_y), np.maximum(self.y, self.parent_y)
        upright = np.hypot(self.start - x, np.clip(y, low, high) - y) + 2
        on_level = level.min() <= upright.min()
        distance = level if on_level else upright
        return (int(self.tracks[distance.argmin()]), not on_level) if distance.min() <= reach else None
