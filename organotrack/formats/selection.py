"""Some of a project's lineages, as a project of their own."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from organotrack.errors import UserError
from organotrack.formats.common import families
from organotrack.lineage.graph import Lineage
from organotrack.lineage.tracks import find_tracks
from organotrack.project.document import Project


def chosen_lineages(project: Project, lineages: Sequence[int] = (), spots: Sequence[int] = ()) -> Project:
    """The lineages with these numbers, and those that hold these spots. Ids and masks stay as they are."""
    whole = project.lineage
    tracks = find_tracks(whole)
    roots = tracks.first[tracks.parent < 0]
    if unknown := [number for number in lineages if not 0 <= number < len(roots)]:
        raise UserError(f"There is no lineage {unknown[0]}; the project has {len(roots):,}, numbered from 0.")
    if unknown := [spot for spot in spots if spot not in whole.spots]:
        raise UserError(f"There is no spot {unknown[0]}.")
    if not len(lineages) and not len(spots):
        raise UserError("No lineage is chosen, so there is nothing to export.")
    family = families(whole)
    kept = np.isin(family, family[np.append(roots[list(lineages)], spots).astype(int)])

    part = Lineage()
    part.spots.reserve(whole.spots.next_id)
    part.spots.add(ids := np.flatnonzero(kept), **whole.spots.get(ids))
    for name, keys in (("links", ("source", "target")), ("notes", ("spot",)), ("dismissals", ("spot",))):
        table = whole.tables[name]
        rows = table.ids()
        rows = rows[np.all([kept[getattr(table, key)[rows]] for key in keys], axis=0)]
        part.tables[name].add(np.arange(len(rows)), **table.get(rows))
    return replace(project, lineage=part)
