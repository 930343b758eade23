"""The spots and links that one view shows, in screen pixels. What is drawn is what can be clicked."""

from functools import cached_property

import numpy as np

from organotrack.gui.model.lens import Lens
from organotrack.gui.workspace import Link, Workspace

DIMMED = 0.22
MOST_DETAILED = 1200
"""More spots than this in a view are drawn as specks, without links."""
_MOST_TAIL_LINES = 4000
_REACH = 2.2
"""In radii from the plane, where a spot has faded away."""
_PICK_PX = 5


def emphasis(workspace: Workspace, spots: np.ndarray) -> np.ndarray:
    """1 for each spot, or less for those outside the highlighted lineage or the filter."""
    if workspace.filtered is not None:
        return np.where(workspace.filtered.take(spots, mode="clip"), 1, DIMMED)
    chosen, forest, t = workspace.display.highlight, workspace.forest, workspace.lineage.spots.t
    if chosen is None:
        return np.ones(len(spots))
    return np.where(forest.descends(forest.track_of[spots], chosen) & (t[spots] >= t[chosen]), 1, DIMMED)


class Scene:
    def __init__(self, workspace: Workspace, lens: Lens, t: int, projected: bool) -> None:
        self.workspace, self.lens, self.t = workspace, lens, t
        document, spacing = workspace.document, workspace.session.project.calibration.spacing
        self.zoom = float(lens.scale[2] / spacing[2])
        spots = workspace.lineage.in_frame(t) if workspace.display.spots else np.zeros(0, int)
        position = workspace.lineage.spots.position.take(spots, 0)
        points, margin = lens.to_screen(position), 2 * document.radius * self.zoom
        x, y = points.T
        seen = (x > -margin) & (x < lens.size[0] + margin) & (y > -margin) & (y < lens.size[1] + margin)
        away = np.zeros(len(spots))
        if document.is_3d and not projected:
            axis = lens.depth_axis
            away = np.maximum(np.abs(position[:, axis] - round(lens.centre[axis])) - 0.5, 0) * spacing[axis]
            seen &= away < _REACH * document.radius
        kept = np.flatnonzero(seen)
        self.spots, self.points, self._away = spots[kept], points.take(kept, 0), away[kept]
        self.colours = workspace.colouring(self.spots)
        self.emphasis = emphasis(workspace, self.spots)
        self.opacity = np.clip(1.35 * (1 - self._away / (_REACH * document.radius)), 0, 1) * self.emphasis
        self.radius_px = document.radius * self.zoom
        """Of a typical nucleus."""
        self.detailed = len(kept) <= MOST_DETAILED

    @cached_property
    def sections_px(self) -> np.ndarray:
        """The radius at which the plane cuts each nucleus, taken as round; 0 if it misses."""
        return (
            np.sqrt(np.maximum(self.workspace.document.radii(self.spots) ** 2 - self._away**2, 0)) * self.zoom
        )

    @cached_property
    def cut(self) -> np.ndarray:
        """Which of the spots have their links drawn."""
        if not self.detailed or self.radius_px < 3:
            return np.zeros(0, int)
        return np.flatnonzero((self.sections_px > 0) & (self.emphasis == 1))

    @cached_property
    def links(self) -> np.ndarray:
        """Rows of source and target: the links of the spots in the plane, and of those selected."""
        workspace, lineage = self.workspace, self.workspace.lineage
        chosen = np.array([*workspace.spots[-2:], *(workspace.link or ())], int)
        spots = self.spots[self.cut] if workspace.display.links else chosen[:0]
        spots = np.union1d(spots, chosen[lineage.spots.t[chosen] == self.t])
        rows = np.concatenate([lineage.links_from(spots), lineage.links_to(spots)])
        return np.column_stack([lineage.links.source[rows], lineage.links.target[rows]])

    def screen(self, spots: np.ndarray | int) -> np.ndarray:
        return self.lens.to_screen(self.workspace.positions(spots))

    def tails(self) -> tuple[np.ndarray, np.ndarray]:
        """Rows of x, y, x, y back through the frames before, and the colour of each."""
        rules, lines, colours = self.workspace.session.checker.rules, [np.zeros((0, 4))], [np.zeros(0, int)]
        spots, points, colour = self.spots[self.cut], self.points[self.cut], self.colours[self.cut]
        for _ in range(min(self.workspace.display.tail_frames, _MOST_TAIL_LINES // max(len(spots), 1))):
            going = rules.parents[spots] > 0
            spots, colour = rules.parent[spots[going]], colour[going]
            lines.append(np.hstack([points[going], points := self.screen(spots)]))
            colours.append(colour)
        return np.concatenate(lines), np.concatenate(colours)

    def pick(self, x: float, y: float, links: bool) -> tuple[int | None, Link | None]:
        """A spot's centre comes first, then a link, then the rest of a nucleus."""
        distance = np.hypot(self.points[:, 0] - x, self.points[:, 1] - y)
        rank = distance + self._away * self.zoom
        if (on_centre := distance <= _PICK_PX).any():
            return int(self.spots[on_centre][rank[on_centre].argmin()]), None
        if links and len(self.links):
            start, end = self.screen(self.links[:, 0]), self.screen(self.links[:, 1])
            along, offset = end - start, (x, y) - start
            share = np.clip((offset * along).sum(axis=1) / np.maximum((along**2).sum(axis=1), 1e-9), 0, 1)
            miss = np.linalg.norm(offset - share[:, None] * along, axis=1)
            if miss.min() <= _PICK_PX - 1:
                source, target = self.links[miss.argmin()].tolist()
                return None, (source, target)
        if (inside := distance <= np.maximum(1.15 * self.sections_px, 2 * _PICK_PX)).any():
            return int(self.spots[inside][rank[inside].argmin()]), None
        return None, None
