"""A scripted curator, who answers the warning queue from the truth and looks nowhere else.

At a warning it sees what the crop strip shows: the cell and its close neighbours, for a few frames before
and after. It takes the numbered fix that mends most of what it sees, mends the rest by hand, and confirms
what is right.
"""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from organotrack.errors import UserError
from organotrack.lineage.graph import Origin
from organotrack.pipeline.manual import usual_radius
from organotrack.pipeline.score_match import match_by_centres
from organotrack.progress import silent
from organotrack.session import actions, fixes
from organotrack.session.nearby import expected_position, separation

SEEN_FRAMES = 2
"""Before and after the warning's."""
SEEN_RADII = 4
"""From the cell, in radii of a usual nucleus."""
_MOST_VISITS = 4
_MOST_EDITS = 40


@dataclass
class Report:
    spots: int
    visited: set = field(default_factory=set)
    """The spots whose warnings were looked at."""
    confirmed: int = 0
    fixes: Counter = field(default_factory=Counter)
    """By the number of the fix that was taken."""
    by_hand: int = 0
    """Edits that no numbered fix offered."""
    answers: int = 0
    one_key: int = 0
    """Answers that took one keystroke."""

    @property
    def visited_share(self):
        return len(self.visited) / max(self.spots, 1)


class Hands:
    """How the curator acts. A subclass can do the same through the window."""

    def __init__(self, session):
        self.session = session

    def next_warning(self):
        queue = self.session.checker.queue
        return int(queue.spot[0]) if len(queue) else None

    def fix(self, spot, number):
        fixes.apply_fix(self.session, fixes.advise(self.session, spot).fixes[number - 1])

    def confirm(self, spot):
        fixes.confirm(self.session, spot)

    def delete(self, spot):
        actions.delete_spots(self.session, spot)

    def add(self, t, position):
        actions.add_spot(self.session, t, position)

    def link(self, source, target):
        actions.link(self.session, source, target)

    def unlink(self, source, target):
        actions.unlink(self.session, source, target)


def curate(session, truth, hands=None, most_visits=None, radius=None):
    """Answer warnings, worst first, until none is left or `most_visits` spots have been visited.

    A spot stands for a true one within `radius`, by default that of a usual true nucleus.
    """
    hands, report, visits = hands or Hands(session), Report(len(session.lineage.spots)), Counter()
    eyes = _Eyes(session.project, truth, radius or usual_radius(truth, truth.frames[len(truth.frames) // 2]))
    while (spot := hands.next_warning()) is not None:
        if spot not in report.visited and len(report.visited) == most_visits:
            break
        report.visited.add(spot)
        visits[spot] += 1
        assert visits[spot] <= 2 * _MOST_VISITS, f"the warning at spot {spot} cannot be answered"
        eyes.look_at(spot)
        keys = _answer(session, spot, eyes, hands, report) if visits[spot] <= _MOST_VISITS else 0
        if not keys:
            hands.confirm(spot)
            report.confirmed += 1
        report.answers += 1
        report.one_key += keys <= 1
    return report


def _answer(session, spot, eyes, hands, report):
    """Mend what is wrong in view; returns the number of actions that took."""
    errors, offered, keys = eyes.errors(), fixes.advise(session, spot).fixes, 0
    gains = [_gain(session, fix, eyes, errors) for fix in offered]
    if max(gains, default=0) > 0:
        number = int(np.argmax(gains)) + 1
        hands.fix(spot, number)
        report.fixes[number] += 1
        keys += 1
    tried = set()
    while keys < _MOST_EDITS and (errors := eyes.errors() - tried):
        _, act, *arguments = error = min(errors)
        tried.add(error)
        getattr(hands, act)(*arguments)
        report.by_hand += 1
        keys += 1
    return keys


def _gain(session, fix, eyes, errors):
    eyes.blink()
    if fix.mark:
        return 0.5 * bool(eyes.true_marks(fix.spot) & fix.mark and not errors)
    if not errors:
        return 0
    with session.trial():
        try:
            fixes.apply_fix(session, fix)
        except UserError:
            return 0
        eyes.blink()
        if any(eyes.was_true(spot) for spot in fix.deleted):
            return 0
        if not all(eyes.is_true_path(*link) for link in fix.made):
            return 0
        return len(errors) - len(eyes.errors())


class _Eyes:
    def __init__(self, project, truth, radius):
        self.project, self.truth, self.radius = project, truth, radius
        self._matches, self._current = {}, set()

    def blink(self):
        """The lineage may have changed."""
        self._current.clear()

    def look_at(self, spot):
        self.blink()
        t = int(self.project.lineage.spots.t[spot])
        frames = self.project.frames
        seen = range(max(t - SEEN_FRAMES, frames.start), min(t + SEEN_FRAMES + 1, frames.stop))
        self.centres = {frame: expected_position(self.project, spot, frame) for frame in seen}
        self._true_at_first = {spot for t in seen for spot in self._match(t)[0]}

    def errors(self):
        """Each as its turn, the hand that mends it, and that hand's arguments."""
        self.blink()
        found = set()
        for t in self.centres:
            for spot in self._in_view(self.project, t):
                found |= self._false(spot)
            for cell in self._in_view(self.truth, t):
                found |= self._missed(cell, t)
        return found

    def _false(self, spot):
        ours = self.project.lineage
        if self._cell(spot) is None:  # where the truth itself skips a frame, a spot may fill it
            source, target = (self._beyond_fillers(spot, step) for step in (ours.parents, ours.children))
            needed = source != spot != target and self.is_true_path(source, target)
            return (
                set()
                if needed and self._cell(source) in self.truth.lineage.parents(self._cell(target))
                else {(0, "delete", spot)}
            )
        return {
            (3, "unlink", source, target)
            for source, target in self._links_in_view(ours, spot)
            if not self.is_true_path(
                self._beyond_fillers(source, ours.parents), self._beyond_fillers(target, ours.children)
            )
        }

    def _missed(self, cell, t):
        ours, true = self.project.lineage, self.truth.lineage
        if cell not in self._match(t)[1]:
            return {(1, "add", t, self._position(cell))}
        pairs = [
            [self._match(int(true.spots.t[end]))[1].get(end) for end in pair]
            for pair in self._links_in_view(true, cell)
        ]
        return {
            (2, "link", source, target)
            for source, target in pairs
            if None not in (source, target)
            and source
            not in [self._beyond_fillers(parent, ours.parents) for parent in ours.parents(target).tolist()]
        }

    def _beyond_fillers(self, spot, step):
        origin = self.project.lineage.spots.origin
        while origin[spot] == Origin.INTERPOLATED and self._cell(spot) is None and len(step(spot)) == 1:
            spot = int(step(spot)[0])
        return spot

    def was_true(self, spot):
        return spot in self._true_at_first

    def true_marks(self, spot):
        cell = self._cell(spot)
        return 0 if cell is None else int(self.truth.lineage.spots.marks[cell])

    def is_true_path(self, source, target):
        ancestor, cell, true = self._cell(source), self._cell(target), self.truth.lineage
        if ancestor is None or cell is None:
            return False
        while true.spots.t[cell] > true.spots.t[ancestor] and len(parents := true.parents(cell)):
            cell = int(parents[0])
        return cell == ancestor

    def _cell(self, spot):
        return self._match(int(self.project.lineage.spots.t[spot]))[0].get(spot)

    def _links_in_view(self, lineage, spot):
        pairs = [(parent, spot) for parent in lineage.parents(spot).tolist()]
        pairs += [(spot, child) for child in lineage.children(spot).tolist()]
        return [pair for pair in pairs if all(int(lineage.spots.t[end]) in self.centres for end in pair)]

    def _in_view(self, project, t):
        spots = project.lineage.in_frame(t)
        return spots[separation(project, self.centres[t], spots) <= SEEN_RADII * self.radius].tolist()

    def _position(self, cell):
        position, shape = self.truth.lineage.spots.position[cell], self.project.shape
        return tuple((position.clip(0, np.subtract(shape.zyx, 1)) if shape else position).tolist())

    def _match(self, t):
        """By spot its true cell, and by true cell its spot, in one frame."""
        if t in self._current:
            return self._matches[t][1:]
        self._current.add(t)
        spots = self.project.lineage.in_frame(t)
        state = spots.tobytes() + self.project.lineage.spots.position[spots].tobytes()
        if self._matches.get(t, [None])[0] != state:
            found_as = match_by_centres(
                self.project, self.truth, range(t, t + 1), self.radius, silent
            ).found_as
            cells = np.flatnonzero(found_as >= 0)
            spot_of = dict(zip(cells.tolist(), found_as[cells].tolist(), strict=True))
            self._matches[t] = state, {spot: cell for cell, spot in spot_of.items()}, spot_of
        return self._matches[t][1:]
