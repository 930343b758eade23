"""What a user can do to a lineage. Each is one undo step, and what it makes is pinned."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from organotrack.check.kinds import DOUBTS, Kind
from organotrack.errors import UserError
from organotrack.lineage.edits import Editor
from organotrack.lineage.gaps import between, bridge_links
from organotrack.lineage.graph import ENDINGS, STARTINGS, Lineage, Mark, Origin, State
from organotrack.lineage.table import as_ids
from organotrack.pipeline.linking import EVERYTHING, RelinkScope, plan_relink
from organotrack.pipeline.manual import measure_by_hand
from organotrack.progress import Progress, silent
from organotrack.session.session import Session

PINNED = {"state": State.USED, "origin": Origin.MANUAL, "probability": 1}
CUT = {"state": State.CUT, "origin": Origin.MANUAL, "probability": 0}


def link(session: Session, first: int, second: int, replace_parent: bool = True) -> None:
    """Link two spots, given in either order. The later one loses the parent that it had.

    Frames between them get interpolated spots.
    """
    lineage = session.lineage
    source, target = sorted(_known(lineage, [first, second]).tolist(), key=lambda spot: lineage.spots.t[spot])
    if lineage.spots.t[source] == lineage.spots.t[target]:
        raise UserError("Both nuclei are in the same frame; a link joins two different frames.")
    with session.edit("Link") as editor:
        _link(editor, source, target, replace_parent)


def unlink(session: Session, source: int, target: int) -> None:
    """Cut a link; no algorithm makes it again."""
    lineage = session.lineage
    row = lineage.find_link(source, target)
    if row is None or lineage.links.state[row] != State.USED:
        raise UserError(f"There is no link from spot {source} to spot {target}.")
    with session.edit("Delete link") as editor:
        editor.set(lineage.links, row, **CUT)


def swap(session: Session, first: int, second: int) -> None:
    """Exchange what follows two spots of one frame."""
    lineage = session.lineage
    _known(lineage, [first, second])
    if first == second or lineage.spots.t[first] != lineage.spots.t[second]:
        raise UserError("To swap two cells, choose two nuclei in the same frame.")
    futures = {first: lineage.children(second), second: lineage.children(first)}
    with session.edit("Swap") as editor:
        editor.set(lineage.links, lineage.links_from([first, second]), **CUT)
        for source, children in futures.items():
            for child in children.tolist():
                _link(editor, source, child, replace_parent=False)


def add_spot(session: Session, t: int, position: Sequence[float], parent: int | None = None) -> int:
    """Add a nucleus at z, y, x (pixels), measured from the images where there are any. Returns its id."""
    lineage = session.lineage
    if parent is not None and lineage.spots.t[_known(lineage, parent)[0]] >= t:
        raise UserError("A parent must be in an earlier frame.")
    measured = measure_by_hand(session.project, t, position)
    with session.edit("Add spot") as editor:
        spot = int(editor.add(lineage.spots, 1, t=t, origin=Origin.MANUAL, **measured)[0])
        if parent is not None:
            _link(editor, parent, spot, replace_parent=False)
    return spot


def move_spot(session: Session, spot: int, position: Sequence[float]) -> None:
    spots = session.lineage.spots
    _known(session.lineage, spot)
    measured = measure_by_hand(session.project, int(spots.t[spot]), position, spot)
    with session.edit("Move spot") as editor:
        editor.set(spots, spot, origin=Origin.MANUAL, **measured)


def delete_spots(session: Session, spots: ArrayLike) -> None:
    ids = _known(session.lineage, spots)
    with session.edit("Delete spot" if len(ids) == 1 else f"Delete {len(ids):,} spots") as editor:
        editor.remove_spots(ids)


def mark(session: Session, spot: int, fate: Mark | None) -> None:
    """Say why a track ends or starts at this spot; None removes what was said."""
    spots = session.lineage.spots
    _known(session.lineage, spot)
    replaced = ENDINGS | STARTINGS if fate is None else ENDINGS if fate & ENDINGS else STARTINGS
    with session.edit("Mark") as editor:
        editor.set(spots, spot, marks=int(spots.marks[spot]) & ~int(replaced) | (fate or 0))


def dismiss(session: Session, spots: ArrayLike) -> None:
    """Say that all is right where these spots are warned about.

    What follows each spot is confirmed, and its rule warnings stay away until their cause changes.
    """
    lineage, checker, links = session.lineage, session.checker, session.lineage.links
    ids = np.unique(_known(lineage, spots))
    flags = checker.flags[ids]
    with session.edit("Dismiss warning" if len(ids) == 1 else f"Dismiss {len(ids):,} warnings") as editor:
        for kind in Kind:
            hit = ids[flags & (kind.bit & ~DOUBTS) > 0]
            old = lineage.dismissals.having("spot", hit)
            editor.remove(lineage.dismissals, old[lineage.dismissals.kind[old] == kind])
            cause = checker.rules.cause(hit, np.full(len(hit), kind))
            editor.add(lineage.dismissals, len(hit), spot=hit, kind=kind, cause=cause)
        arrivals = Kind.APPEARS.bit | Kind.MERGE.bit
        leaving = links.having("source", ids[flags | arrivals != arrivals])
        rows = np.union1d(leaving, links.having("target", ids[flags & (arrivals | Kind.UNLINKED.bit) > 0]))
        editor.set(links, rows[links.state[rows] == State.UNUSED], **CUT)
        editor.set(links, bridge_links(lineage, rows[links.state[rows] == State.USED]), **PINNED)


def relink(session: Session, scope: RelinkScope = EVERYTHING, progress: Progress = silent) -> None:
    """Link anew, keeping every manual link, cut, spot and confirmation."""
    with session.edit("Re-link", refresh=False) as editor:
        editor.include(plan_relink(session.project, scope, progress))


def _link(editor: Editor, source: int, target: int, replace_parent: bool) -> None:
    lineage, links, spots = editor.lineage, editor.lineage.links, editor.lineage.spots
    if replace_parent:
        for row in lineage.links_to(target).tolist():
            bridge = bridge_links(lineage, as_ids(row), forward=False)
            if source in links.source[bridge]:
                editor.set(links, bridge, **PINNED)
                return
            editor.set(links, row, **CUT)
            filler = int(links.source[row])  # interpolated spots only stood in for the link that is gone
            while _leads_nowhere(lineage, filler):
                parents = lineage.parents(filler)
                editor.remove_spots(filler)
                filler = int(parents[0]) if len(parents) else source
                if filler == source:
                    break
    _, columns = between(lineage, as_ids(source), as_ids(target))
    path = [source, *editor.add(spots, len(columns["t"]), **columns).tolist(), target]
    for earlier, later in pairwise(path):
        if (existing := lineage.find_link(earlier, later)) is None:
            editor.add(links, 1, source=earlier, target=later, **PINNED)
        else:
            editor.set(links, existing, **PINNED)
    for spot, contradicted in ((source, ENDINGS), (target, STARTINGS)):
        if int(spots.marks[spot]) & contradicted:
            editor.set(spots, spot, marks=int(spots.marks[spot]) & ~int(contradicted))


def _leads_nowhere(lineage: Lineage, spot: int) -> bool:
    return lineage.spots.origin[spot] == Origin.INTERPOLATED and not len(lineage.links_from(spot))


def _known(lineage: Lineage, spots: ArrayLike) -> np.ndarray:
    ids = as_ids(spots)
    for spot in ids.tolist():
        if spot not in lineage.spots:
            raise UserError(f"There is no spot {spot}.")
    return ids
