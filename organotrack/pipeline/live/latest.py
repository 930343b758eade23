"""The table of the cells in the latest frame, for whoever has to find them on the stage."""

from pathlib import Path

import numpy as np

from organotrack.files import atomic_file
from organotrack.formats.csv_columns import COVARIANCE
from organotrack.formats.csv_write import numbers_text
from organotrack.lineage.keys import find_keys
from organotrack.lineage.table import Columns
from organotrack.link.cloud import length
from organotrack.pipeline.linking import project_scene
from organotrack.project.document import Project


def latest_path(project_path: Path) -> Path:
    return project_path.with_suffix(".latest.csv")


class Histories:
    """What each cell has done so far, carried from frame to frame so that no track is walked twice."""

    def __init__(self) -> None:
        self._frames: dict[int, Columns] = {}

    def forget(self, first: int) -> None:
        """Something has changed in this frame or after it."""
        self._frames = {t: columns for t, columns in self._frames.items() if t < first}

    def at(self, project: Project, last: int) -> Columns:
        assert project.live is not None
        settled, reach = project.live.settled, project.settings.link.correction.max_frames
        known = max((t for t in self._frames if t <= last), default=project.frames.start - 1)
        for t in range(known + 1, last + 1):
            self._frames[t] = _carried(project, t, self._frames.get(t - 1))
            # Settling can change the frames from here on, and no earlier ones.
            needed = min(settled.finished - 2, settled.linked - reach - 2, t)
            self._frames = {kept: columns for kept, columns in self._frames.items() if kept >= needed}
        return self._frames[last]


def write_latest(project: Project, path: Path, t: int, history: Columns, warned: np.ndarray) -> None:
    ids, calibration = history["id"], project.calibration
    spots, unit = project.lineage.spots.get(ids), "um" if calibration.voxel_um else "px"
    columns = {"id": ids, "t": spots["t"], **dict(zip("zyx", spots["position"].T.copy(), strict=True))}
    columns |= {name: history[name] for name in ("parent_id", "track_first_id", "founder_id", "generation")}
    if calibration.voxel_um:
        columns |= {
            f"{axis}_um": _short(columns[axis] * size)
            for axis, size in zip("zyx", calibration.voxel_um, strict=True)
        }
    columns["frames_tracked"] = t - history["since"] + 1
    columns[f"step_{unit}"], columns[f"path_{unit}"] = _short(history["step"]), _short(history["path"])
    columns[f"displacement_{unit}"] = _short(length(history["at"] - history["from"]))
    columns |= {name: spots[name] for name in ("volume_px", "intensity")}
    columns |= dict(zip(COVARIANCE, spots["covariance"].T.copy(), strict=True))
    columns["link_probability"] = history["link_probability"]
    columns["warning"] = np.isin(ids, warned).astype(np.int32)
    text = numbers_text(columns)
    with atomic_file(latest_path(path)) as file:
        file.write(text)


def _carried(project: Project, t: int, before: Columns | None) -> Columns:
    lineage = project.lineage
    ids = np.sort(lineage.in_frame(t)).astype(np.int32)
    at = (
        (lineage.spots.position[ids] - project_scene(project).drift_px(t)) * project.calibration.spacing
    ).astype(np.float32)
    now = {"id": ids, "at": at, "from": at.copy(), "track_first_id": ids.copy(), "founder_id": ids.copy()}
    for name, value in (("parent_id", -1), ("generation", 0), ("since", t)):
        now[name] = np.full(len(ids), value, np.int32)
    for name, start in (("path", 0.0), ("step", np.nan), ("link_probability", np.nan)):
        now[name] = np.full(len(ids), start, np.float32)
    links = lineage.links.get(lineage.links_to(ids), ("source", "target", "probability"))
    child = ids.searchsorted(links["target"])
    now["parent_id"][child], now["link_probability"][child] = links["source"], links["probability"]
    if before is not None:
        parent = find_keys(before["id"], links["source"])
        child, parent = child[parent >= 0], parent[parent >= 0]
        born = np.bincount(parent)[parent] > 1
        for name in ("founder_id", "since", "from"):
            now[name][child] = before[name][parent]
        now["track_first_id"][child[~born]] = before["track_first_id"][parent[~born]]
        now["generation"][child] = before["generation"][parent] + born
        now["step"][child] = length(at[child] - before["at"][parent])
        now["path"][child] = before["path"][parent] + now["step"][child]
    return now


def _short(values: np.ndarray) -> np.ndarray:
    return values.astype(float).round(3).astype(np.float32)
