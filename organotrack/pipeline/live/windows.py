"""The stages of an offline run, on a sliding window of frames.

A new frame gets first links at once. Every few frames a window is settled: linked again with frames on both
sides in view, then corrected, and its merged nuclei are separated once no correction can reach them any
more. Where the windows lie follows from the frames alone, so the result does not depend on any timing.
"""

from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache

import numpy as np

from organotrack.check.limits import Limits
from organotrack.errors import UserError
from organotrack.lineage.edits import Editor
from organotrack.lineage.excerpt import Difference, Origins, cut_out, differences
from organotrack.lineage.gaps import bridge_ends
from organotrack.lineage.graph import Origin
from organotrack.link.gaussians import GaussianCosts
from organotrack.link.linker import link_spots
from organotrack.movie.base import Movie
from organotrack.pipeline.carry import handled_spots
from organotrack.pipeline.images import open_images
from organotrack.pipeline.linking import correct, cost_model, find_noise, fix_limits, project_scene
from organotrack.pipeline.split import split_merged_blobs
from organotrack.progress import silent
from organotrack.project.document import Project
from organotrack.project.masks import MaskStore

_SETTLED_SPOTS = 60_000
"""A window of a small movie is widened to about this many spots."""
_FIRST_SPOTS = 12_000
"""So many spots can be linked in a fraction of a second."""
_NONE = range(0)


@dataclass(frozen=True)
class Window:
    """Each range is of frames; links count with the frame that they leave."""

    head: int
    """The last frame in view."""
    link: range
    behind: int
    """The number of frames in view before those."""
    correct: range = _NONE
    finish: range = _NONE
    quick: bool = False
    """Whether Gaussians are carried forward in place of the project's own costs."""
    check: bool = False
    estimate: bool = False
    """Whether the limits for the warnings are to be estimated."""

    @property
    def changes(self) -> range:
        return range(min([self.link.start, *self.correct[:1], *self.finish[:1]]), self.head)

    @property
    def seen(self) -> range:
        return range(
            max(min(self.link.start - self.behind, self.changes.start - 3 * bool(self.correct)), 0),
            self.head + 1,
        )


@dataclass(frozen=True)
class Outcome:
    differences: dict[str, Difference]
    masks: dict[int, bytes] = field(default_factory=dict)
    dropped: int = 0
    warned: np.ndarray | None = None
    """The excerpt's spots in the last frame that have a warning, or whose parent has one."""
    estimated: tuple[Limits, dict[str, float]] | None = None


def frames_between_windows(spots: int) -> int:
    return int(np.clip(_SETTLED_SPOTS // 2 // max(spots, 1), 4, 20))


def first_window(project: Project, head: int) -> Window:
    """Gives a new frame its links. It starts no earlier than the last window that is to be settled ends."""
    live = project.live
    assert live is not None
    earliest = max(t for t in (live.start, live.head, *live.due) if t < head)
    fitting = _FIRST_SPOTS // _count(project, head)
    start = max(earliest, back(project, head, int(np.clip(fitting // 2, 1, 4))))
    count = head - live.start + 1
    return Window(
        head,
        range(start, head),
        int(np.clip(fitting // 2 - 1, 0, 3)),
        range(start, head) if fitting >= 4 else _NONE,
        quick=fitting < 2 and project.settings.link.costs == "learned",
        check=True,
        estimate=count & (count - 1) == 0,
    )


def settling_window(project: Project, head: int, last: bool = False) -> Window:
    """With `last`, no more frames will come, and all is settled."""
    live, reach = project.live, project.settings.link.correction.max_frames
    assert live is not None
    fitting = _SETTLED_SPOTS // _count(project, head)
    sure = head + 1 if last else max(head - int(np.clip(fitting // 4, 3, 8)), live.linked)
    return Window(
        head,
        range(live.linked, head + last),
        int(np.clip(fitting // 2, 2, 30)),
        range(max(live.linked - reach - 1, live.start), sure),
        range(live.finished, sure if last else max(sure - reach, live.finished)),
    )


def late_window(project: Project, t: int) -> Window:
    """Works a frame into the tracks that were carried across it."""
    live = project.live
    assert live is not None
    head = max(min(t + 5, live.carried - 1), t)
    link = range(back(project, t, project.settings.link.max_gap_frames + 1), min(t + 1, head))
    return Window(head, link, 3, link, range(t, t + (t < live.finished)))


def excerpt_of(project: Project, window: Window) -> tuple[Project, Origins]:
    seen = window.seen
    lineage, origins = cut_out(project.lineage, seen)
    masks = MaskStore({t: project.masks.files[t] for t in seen if t in project.masks.files})
    masks.strokes = {t: strokes for t, strokes in project.masks.strokes.items() if t in seen}
    frames = range(project.frames.start, seen.stop)
    return replace(
        project, lineage=lineage, masks=masks, frames=frames, estimates=dict(project.estimates)
    ), origins


def work_on(excerpt: Project, window: Window) -> Outcome:
    before, files = deepcopy(excerpt.lineage), dict(excerpt.masks.files)
    with ExitStack() as stack:

        @cache
        def movie() -> Movie:
            return stack.enter_context(closing(open_images(excerpt)))

        @lru_cache(3)
        def image(t: int) -> np.ndarray:
            assert excerpt.source is not None
            return movie().frame(t, excerpt.source.channel)

        _link(excerpt, window, image)
        for t in window.finish if excerpt.settings.link.correction.enabled else ():
            # Without its image, a frame keeps its interpolated spots; what was painted by hand stays as it is.
            with suppress(UserError):
                split_merged_blobs(excerpt, image, silent, {t} - excerpt.masks.strokes.keys())
    noise = (
        np.setdiff1d(find_noise(excerpt), handled_spots(excerpt.lineage))
        if window.finish
        else np.zeros(0, int)
    )
    noise = noise[np.isin(excerpt.lineage.spots.t[noise], window.finish)]
    Editor(excerpt.lineage, "Link").remove_spots(noise)
    outcome = Outcome(
        differences(before, excerpt.lineage),
        {t: file.read_bytes() for t, file in excerpt.masks.files.items() if file != files[t]},
        len(noise),
    )
    return _checked(excerpt, window, outcome) if window.check else outcome


def _link(excerpt: Project, window: Window, image: Callable[[int], np.ndarray]) -> None:
    lineage, spots = excerpt.lineage, excerpt.lineage.spots
    editor, scene = Editor(lineage, "Link"), replace(project_scene(excerpt), image=image)

    def within(frames: range) -> np.ndarray:
        ids = spots.ids()
        return ids[(spots.t[ids] >= frames.start) & (spots.t[ids] < frames.stop)]

    # An offline run fills its gaps last, so the linker must not see the spots that fill earlier windows' gaps.
    context = within(range(window.link.start - window.behind, window.head + 1))
    context = context[spots.origin[context] != Origin.INTERPOLATED]
    handled = handled_spots(lineage)
    kept_bridges = bridge_ends(lineage, handled[spots.origin[handled] == Origin.INTERPOLATED], forward=False)
    sources = context[np.isin(spots.t[context], window.link) & ~np.isin(context, kept_bridges)]
    if window.quick:
        costs = GaussianCosts(excerpt.settings.link.divisions)
        link_spots(editor, sources, context, replace(scene, image=None), costs)
    else:
        link_spots(editor, sources, context, scene, cost_model(excerpt))
    if window.correct:
        correct(excerpt, editor, within(window.correct), within(window.seen), scene)


def _checked(excerpt: Project, window: Window, outcome: Outcome) -> Outcome:
    lineage = excerpt.lineage
    excerpt.frames = range(max(window.seen.start, excerpt.frames.start), window.head + 1)
    if window.estimate:
        fix_limits(excerpt, project_scene(excerpt))
        outcome = replace(outcome, estimated=(excerpt.limits, excerpt.estimates))
    flags, last = excerpt.check().flags, lineage.in_frame(window.head)
    arriving = lineage.links.get(lineage.links_to(last), lineage.links.KEYS)
    warned = np.union1d(last[flags[last] > 0], arriving["target"][flags[arriving["source"]] > 0])
    return replace(outcome, warned=warned)


def _count(project: Project, t: int) -> int:
    """Of the frame's detections, and at least 1."""
    lineage = project.lineage
    return max(int(np.count_nonzero(lineage.spots.origin[lineage.in_frame(t)] != Origin.INTERPOLATED)), 1)


def has_nuclei(project: Project, t: int) -> bool:
    lineage = project.lineage
    return bool((lineage.spots.origin[lineage.in_frame(t)] != Origin.INTERPOLATED).any())


def back(project: Project, t: int, frames: int) -> int:
    """The frame that lies so many frames with nuclei before `t`, or else the first."""
    while frames and t > project.frames.start:
        t -= 1
        frames -= has_nuclei(project, t)
    return t
