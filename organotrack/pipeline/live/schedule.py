"""The windows that only a live run has: those that give new and late frames links until they are settled."""

from dataclasses import dataclass

import numpy as np

from organotrack.check.limits import Limits
from organotrack.pipeline.linking import fix_limits, project_scene
from organotrack.pipeline.windows import Outcome, Window, back, detections, work_on
from organotrack.project.document import Project

_FIRST_SPOTS = 12_000
"""So many spots can be linked in a fraction of a second."""
_CORRECTED_SPOTS = 80_000
_CATCHING_UP_SPOTS = 60_000
_CATCHING_UP_FRAMES = 20


@dataclass(frozen=True)
class Result:
    outcome: Outcome
    warned: np.ndarray | None = None
    """The excerpt's spots in the last frame that have a warning, or whose parent has one."""
    estimated: tuple[Limits, dict[str, float]] | None = None


def may_wait(project: Project) -> bool:
    """Whether more frames, which are there already, may be taken in before the latest are linked."""
    live = project.live
    assert live is not None
    frames = live.stop - live.carried + 1
    return frames <= min(
        _CATCHING_UP_SPOTS // max(detections(project, live.stop - 1), 1), _CATCHING_UP_FRAMES
    )


def first_window(project: Project) -> Window:
    """Links the new frames. It reaches across the end of no window that is to be settled."""
    live, reach = project.live, project.settings.link.correction.max_frames
    assert live is not None
    head = min(t for t in (*live.due, live.stop - 1) if t >= live.carried)
    earliest = max(t for t in (live.start, live.head or 0, *live.due) if t < head)
    count = max(detections(project, head), 1)
    fitting = _FIRST_SPOTS // count
    start = max(earliest, back(project, live.carried, int(np.clip(fitting // 2, 1, 5))))
    reach = min(reach, _CORRECTED_SPOTS // count - 5)
    return Window(
        head,
        range(start, head),
        int(np.clip(fitting // 2 - 1, 0, 8)),
        range(max(start - reach, earliest), head) if reach > 0 else range(0),
        quick=fitting < 2 and project.settings.link.costs == "learned",
    )


def late_window(project: Project, t: int) -> Window:
    """Works a frame into the tracks that were carried across it."""
    live = project.live
    assert live is not None
    head = max(min(t + 5, live.carried - 1), t)
    link = range(back(project, t, project.settings.link.max_gap_frames + 1), min(t + 1, head))
    return Window(head, link, 3, link, range(t, t + (t < live.settled.finished)))


def work(excerpt: Project, window: Window) -> Result:
    return Result(work_on(excerpt, window))


def work_and_check(excerpt: Project, window: Window) -> Result:
    """The limits for the warnings are estimated again whenever the number of frames has doubled."""
    lineage, live, estimated = excerpt.lineage, excerpt.live, None
    assert live is not None
    outcome = work_on(excerpt, window)
    excerpt.frames = range(max(window.seen.start, live.start), window.head + 1)
    if (window.head + 1 - live.start).bit_length() > (live.carried - live.start).bit_length():
        fix_limits(excerpt, project_scene(excerpt))
        estimated = excerpt.limits, excerpt.estimates
    flags, last = excerpt.check().flags, lineage.in_frame(window.head)
    arriving = lineage.links.get(lineage.links_to(last), lineage.links.KEYS)
    warned = np.union1d(last[flags[last] > 0], arriving["target"][flags[arriving["source"]] > 0])
    return Result(outcome, warned, estimated)
