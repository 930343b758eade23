"""What a frame that comes, one that does not, and the end of the run each do to a project."""

from dataclasses import replace as with_fields

from msgspec.structs import replace

from organotrack.check.limits import Limits
from organotrack.lineage.excerpt import cut_out
from organotrack.lineage.graph import Origin
from organotrack.lineage.table import Columns
from organotrack.pipeline import windows
from organotrack.pipeline.carry import handled_spots, with_shift
from organotrack.pipeline.linking import fix_limits, project_scene
from organotrack.pipeline.live.intake import offsets_with
from organotrack.pipeline.live.watch import Arrival, Loss
from organotrack.project.live import Frontier, Live
from organotrack.project.step import ProjectEditor

_RECENT_FRAMES = 5
"""So many frames are watched for files that were taken to be whole too early."""


def add_frame(editor: ProjectEditor, arrival: Arrival, spots: Columns) -> tuple[bool, str]:
    """Returns whether the frame was taken and, unless it simply was the next, a sentence on it."""
    project, lineage, t = editor.project, editor.lineage, arrival.t
    live, shape = project.live, project.shape
    assert live is not None and shape is not None
    recent = dict(sorted((live.recent | {t: (arrival.name, arrival.checksum)}).items())[-_RECENT_FRAMES:])
    was_lost, is_next = t in live.lost, t == live.stop
    live = replace(live, recent=recent, lost=live.lost - {t}, ended=False)
    if not is_next and _was_edited(editor, t):
        editor.change("live", live)
        return (
            False,
            f"Frame {t} has {'come' if was_lost else 'changed'} since you edited it, so it stays as it is.",
        )

    old, had = lineage.in_frame(t), windows.detections(project, t)
    editor.remove_spots(old[lineage.spots.origin[old] != Origin.INTERPOLATED])
    count, before = len(spots["position"]), windows.back(project, t, 1)
    editor.add(lineage.spots, count, t=t, **spots)
    editor.change("offsets", offsets_with(project, before, t))
    last_head = live.due[-1] if live.due else live.head
    if not is_next:
        waiting = live.waiting + (count - had) * (last_head is None or t > last_head)
        editor.change("area", replace(project.area, bad_frames=project.area.bad_frames - {t}))
        editor.change(
            "notes", [note for note in project.notes if not note.startswith(f"Frame {t} is bridged")]
        )
        editor.change("live", replace(live, late=(*live.late, t), waiting=waiting))
        return (
            True,
            f"Frame {t} has {'come after all' if was_lost else 'changed'}, and is worked into the tracks.",
        )

    live = _with_frame(live, t, count)
    if count and windows.ends_window(live.waiting, t, last_head):
        live = replace(live, due=(*live.due, t), waiting=0)
    editor.change("live", live)
    editor.change("shape", replace(shape, t=max(shape.t, t + 1)))
    return True, ""


def skip_frame(editor: ProjectEditor, loss: Loss) -> str:
    """Returns a sentence on it, unless the user has excluded the frame."""
    project, t = editor.project, loss.t
    live, shape = project.live, project.shape
    assert live is not None and shape is not None
    lost = live.lost | {t} if loss.reason else live.lost
    editor.change("live", replace(_with_frame(live, t, 0), lost=lost, ended=False))
    editor.change("shape", replace(shape, t=max(shape.t, t + 1)))
    if not loss.reason:
        return ""
    editor.change("area", replace(project.area, bad_frames=project.area.bad_frames | {t}))
    editor.change("notes", [*project.notes, note := f"Frame {t} is bridged. {loss.reason}"])
    return note


def adopt_limits(editor: ProjectEditor, limits: Limits, estimates: dict[str, float]) -> None:
    """Limits that the user has changed stay."""
    live = editor.project.live
    assert live is not None
    if editor.project.limits == live.limits:
        editor.change("limits", limits)
        editor.change("live", replace(live, limits=editor.project.limits))
    editor.change("estimates", estimates)


def conclude(editor: ProjectEditor, settled: Frontier) -> None:
    """Estimate the drift and the limits from the whole movie, as an offline run does."""
    project = editor.project
    assert project.live is not None
    whole = with_fields(project, estimates=dict(project.estimates))
    fix_limits(whole, project_scene(whole))
    for t, shift in sorted(project.curation.shifts.items()):
        whole.offsets = with_shift(whole, t, shift)
    editor.change("offsets", whole.offsets)
    adopt_limits(editor, whole.limits, whole.estimates)
    editor.change("notes", windows.noted(project.notes, settled))


def _with_frame(live: Live, t: int, count: int) -> Live:
    needs_links = live.carried < t or (count and t > live.start)
    return replace(
        live, stop=t + 1, carried=live.carried if needs_links else t + 1, waiting=live.waiting + count
    )


def carry_tags(editor: ProjectEditor, frames: range) -> None:
    """A tagged cell keeps its tags in these new frames, and its daughters take them."""
    lineage, spots = editor.lineage, editor.lineage.spots
    for t in frames if editor.project.curation.tags else ():
        links = lineage.links.get(lineage.links_to(lineage.in_frame(t)), lineage.links.KEYS)
        tags = spots.tags[links["source"]]
        tagged = links["target"][tags > 0]
        editor.set(spots, tagged, tags=spots.tags[tagged] | tags[tags > 0])


def _was_edited(editor: ProjectEditor, t: int) -> bool:
    near = cut_out(editor.lineage, range(max(t - 1, 0), t + 2))[0]
    by_hand = (near.spots.t[handled_spots(near)] == t).any() or len(editor.lineage.deletions.having("t", t))
    return bool(by_hand or t in editor.project.masks.strokes)
