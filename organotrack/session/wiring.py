"""The steps on links that several actions share."""

from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from organotrack.errors import UserError
from organotrack.lineage.gaps import between, bridge_links
from organotrack.lineage.graph import ENDINGS, STARTINGS, Lineage, Origin, State
from organotrack.lineage.table import as_ids
from organotrack.project.step import ProjectEditor

PINNED = {"state": State.USED, "origin": Origin.MANUAL, "probability": 1}
CUT = {"state": State.CUT, "origin": Origin.MANUAL, "probability": 0}


def known(lineage: Lineage, spots: ArrayLike) -> np.ndarray:
    ids = as_ids(spots)
    present = (ids >= 0) & (ids < lineage.spots.next_id)
    present[present] = lineage.spots.alive[ids[present]]
    if not present.all():
        raise UserError(f"There is no spot {ids[~present][0]}.")
    return ids


def is_linked(lineage: Lineage, source: int, target: int) -> bool:
    row = lineage.find_link(source, target)
    return row is not None and bool(lineage.links.state[row] == State.USED)


def decide(editor: ProjectEditor, source: int, target: int, decision: dict) -> None:
    """Pin or cut the link between two spots, whether or not it has a row yet."""
    links = editor.lineage.links
    if (row := editor.lineage.find_link(source, target)) is None:
        editor.add(links, 1, source=source, target=target, **decision)
    else:
        editor.set(links, row, **decision)


def join(editor: ProjectEditor, source: int, target: int, replace_parent: bool) -> None:
    """Link two spots, with interpolated spots in the frames between them."""
    lineage, links, spots = editor.lineage, editor.lineage.links, editor.lineage.spots
    joined = False
    for row in lineage.links_to(target).tolist() if replace_parent else ():
        bridge = bridge_links(lineage, as_ids(row), forward=False)
        if not joined and source in links.source[bridge]:
            editor.set(links, bridge, **PINNED)
            joined = True
        elif links.alive[row]:
            sever(editor, row, spare=source)
    if not joined:
        _, columns = between(lineage, as_ids(source), as_ids(target), editor.project.offsets)
        path = [source, *editor.add(spots, len(columns["t"]), **columns).tolist(), target]
        if len(path) > 2 and (skipping := lineage.find_link(source, target)) is not None:
            editor.remove_links(as_ids(skipping))
        for earlier, later in pairwise(path):
            decide(editor, earlier, later, PINNED)
    for spot, contradicted in ((source, ENDINGS), (target, STARTINGS)):
        if int(spots.marks[spot]) & contradicted:
            editor.set(spots, spot, marks=int(spots.marks[spot]) & ~int(contradicted))


def sever(editor: ProjectEditor, row: int, spare: int = -1) -> None:
    """Cut a used link. The interpolated spots before it, but for `spare`, only stood in for it, and go."""
    lineage, links = editor.lineage, editor.lineage.links
    source, target = int(links.source[row]), int(links.target[row])
    editor.set(links, row, **CUT)
    while source != spare and _leads_nowhere(lineage, source):
        parents = lineage.parents(source)
        editor.remove_spots(source)
        if not len(parents):
            return
        source = int(parents[0])
    if not links.alive[row] and source != spare and not is_linked(lineage, source, target):
        decide(editor, source, target, CUT)


def part(editor: ProjectEditor, row: int, spare: int = -1) -> None:
    """Cut a used link along with the bridge of interpolated spots that it begins, as far as `spare`."""
    lineage, links = editor.lineage, editor.lineage.links
    source = int(links.source[row])
    while (filler := int(links.target[row])) != spare and is_filler(lineage, filler):
        row = int(lineage.links_from(filler)[0])
    target = int(links.target[row])
    sever(editor, row, spare=source)
    decide(editor, source, target, CUT)


def is_filler(lineage: Lineage, spot: int) -> bool:
    """Whether a spot is no more than a step of a bridge."""
    return bool(
        lineage.spots.origin[spot] == Origin.INTERPOLATED
        and len(lineage.links_from(spot)) == len(lineage.links_to(spot)) == 1
    )


def remove_by_hand(editor: ProjectEditor, ids: np.ndarray) -> None:
    """Remove spots, and note where those lay that a detector, or live tracking, could put there again."""
    lineage = editor.lineage
    found = ids if editor.project.live else ids[lineage.spots.origin[ids] != Origin.INTERPOLATED]
    editor.add(lineage.deletions, len(found), **lineage.spots.get(found, ["t", "position"]))
    editor.remove_spots(ids)


def _leads_nowhere(lineage: Lineage, spot: int) -> bool:
    return lineage.spots.origin[spot] == Origin.INTERPOLATED and not len(lineage.links_from(spot))
