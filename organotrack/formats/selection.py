"""Some of a project's lineages, as a project of their own."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from organotrack.errors import UserError
from organotrack.formats.common import families
from organotrack.lineage.graph import Lineage
from organotrack.project.document import Project


def chosen_lineages(project: Project, spots: Sequence[int]) -> Project:
    """The lineages that hold these spots, with any that merge into them. Ids and masks stay as they are."""
    whole = project.lineage
    if not len(spots):
        raise UserError("No lineage is chosen, so there is nothing to export.")
    if unknown := [spot for spot in spots if spot not in whole.spots]:
        raise UserError(f"There is no lineage or spot {unknown[0]}; a lineage has the id of its first spot.")
    family = families(whole)
    kept = np.isin(family, family[list(spots)])

    part = Lineage()
    part.spots.reserve(whole.spots.next_id)
    ids = np.flatnonzero(kept)
    part.spots.add(ids, **whole.spots.get(ids))
    for name, keys in (("links", ("source", "target")), ("notes", ("spot",)), ("dismissals", ("spot",))):
        table = whole.tables[name]
        rows = table.ids()
        rows = rows[np.all([kept[getattr(table, key)[rows]] for key in keys], axis=0)]
        part.tables[name].add(np.arange(len(rows)), **table.get(rows))
    return replace(project, lineage=part)
