"""A warning in plain words."""

import numpy as np

from organotrack.check.checker import Checker
from organotrack.check.kinds import DOUBTS, Kind, kinds_in
from organotrack.check.limits import step_lengths
from organotrack.lineage.graph import State


def describe(checker: Checker, spot: int) -> str:
    """A sentence for each thing that the spot is queued for."""
    return " ".join(_sentence(checker, spot, kind) for kind in kinds_in(int(checker.flags[spot])))


def _sentence(checker: Checker, spot: int, kind: Kind) -> str:
    if kind.bit & DOUBTS:
        return _doubt(checker, spot)
    lineage, scope, rules = checker.lineage, checker.scope, checker.rules
    spots, limits, calibration = lineage.spots, scope.limits, scope.calibration
    match kind:
        case Kind.MERGE:
            return f"Cells cannot merge, but this one has {rules.parents[spot]} parents."
        case Kind.THIRD_DAUGHTER:
            return f"A cell has at most two daughters, but this one has {rules.children[spot]}."
        case Kind.UNLINKED:
            return "This spot has no link at all; it may not be a nucleus."
        case Kind.APPEARS:
            return "This cell appears from nowhere."
        case Kind.VANISHES:
            return "This track ends here: did the cell die, leave the view, or get lost?"
        case Kind.SHORT_CYCLE:
            cycle = spots.t[spot] - spots.t[rules.previous_division(np.array([spot]))[0]]
            limit = calibration.duration(limits.min_cycle_frames)
            return f"This cell divides again after only {calibration.duration(int(cycle))} (limit: {limit})."
        case Kind.LARGE_DAUGHTERS:
            ratio = spots.volume_px[lineage.children(spot)].sum() / max(spots.volume_px[spot], 1e-6)
            return f"The daughters together are {ratio:.2f} times the mother's size (limit: {limits.max_daughters_ratio:g})."
        case Kind.JUMP:
            step = step_lengths(lineage, lineage.links_from(spot), calibration.spacing, scope.offsets).max()
            unit = calibration.length_unit
            return f"This cell moves {step:.1f} {unit} in one frame (limit: {limits.max_step:g} {unit})."
        case Kind.SHRINKS:
            ratio = spots.volume_px[spot] / max(spots.volume_px[rules.child[spot]], 1e-6)
            return f"This nucleus becomes {ratio:.1f} times smaller (limit: {limits.max_shrink:g})."
        case _:
            skipped = int(spots.t[lineage.children(spot)].max() - spots.t[spot] - 1)
            return f"The link from this spot skips {skipped} frame{'s' * (skipped != 1)}."


def _doubt(checker: Checker, spot: int) -> str:
    links = checker.lineage.links
    rows = links.having("source", spot)
    rows = rows[np.isfinite(links.probability[rows])]
    used, unused = (rows[links.state[rows] == state] for state in (State.USED, State.UNUSED))
    parts = []
    if len(used):
        weakest = used[links.probability[used].argmin()]
        if links.probability[weakest] < 0.995:
            which = "daughter" if len(used) > 1 else "spot"
            parts.append(
                f"The link to {which} {links.target[weakest]} is {_percent(links.probability[weakest])} sure."
            )
    if len(unused):
        best = unused[links.probability[unused].argmax()]
        if links.probability[best] >= 0.005 or not parts:
            verb = "divide, with a second daughter at" if len(used) == 1 and not parts else "go to"
            parts.append(
                f"The cell may {verb} spot {links.target[best]} ({_percent(links.probability[best])})."
            )
    return " ".join(parts) or "The link from this spot is in slight doubt."


def _percent(probability: float) -> str:
    return f"{probability:.0%}" if probability >= 0.005 else "under 1%"
