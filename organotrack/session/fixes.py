"""For a warning, the likeliest fixes, each whole in itself and applied in one step."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from organotrack.check.kinds import Kind
from organotrack.check.messages import describe
from organotrack.errors import UserError
from organotrack.lineage.graph import ENDINGS, STARTINGS, Mark
from organotrack.lineage.walk import run_from
from organotrack.pipeline.manual import usual_radius
from organotrack.session import actions, outlines
from organotrack.session.nearby import expected_position, nearest, separation
from organotrack.session.rearrange import Link, Neighbourhood, Plan
from organotrack.session.session import Session
from organotrack.session.wiring import is_filler, join, known, part

MOST_FIXES = 6
_LONGEST_FALSE_TRACK = 12
_HOPELESS = 16.0
"""A fix that costs this much more than the best is not shown."""
_ENDS = Kind.VANISHES.bit | Kind.UNLINKED.bit
_STARTS = Kind.APPEARS.bit | Kind.UNLINKED.bit
_SETTLED_BY_A_FIX = Kind.JUMP.bit | Kind.SHRINKS.bit | Kind.LARGE_DAUGHTERS.bit


@dataclass(frozen=True)
class Fix:
    spot: int
    """The warning's."""
    name: str
    """Short, and the name of the undo step."""
    text: str
    cost: float = 0
    """Lower is likelier."""
    made: tuple[Link, ...] = ()
    cut: tuple[Link, ...] = ()
    deleted: tuple[int, ...] = ()
    fused: tuple[Link, ...] = ()
    split: int | None = None
    added_in: int | None = None
    """The frame in which the cell was missed."""
    mark: Mark | None = None

    @property
    def others(self) -> list[int]:
        """The spots to look at besides the warning's, the most telling first."""
        named = [spot for link in self.made + self.fused + self.cut for spot in link[::-1]]
        named += [*self.deleted] if self.split is None else [self.split]
        return [spot for spot in dict.fromkeys(named) if spot != self.spot]


@dataclass(frozen=True)
class Advice:
    spot: int
    sentence: str
    fixes: list[Fix]
    """The likeliest first; a person knows them by their numbers from 1."""


def advise(session: Session, spot: int) -> Advice:
    """What is doubtful at a spot, and what could be done. Ask again after any edit."""
    known(session.lineage, spot)
    around = Neighbourhood(session, spot)
    found = [
        *_relinkings(around),
        *_fates(around),
        *_false_tracks(around),
        *_fusions(around),
        *_unseen(around),
    ]
    found.sort(key=lambda fix: fix.cost)
    sure = [fix for fix in found if fix.mark]  # a person can always say how a track ends
    likely = [fix for fix in found if not fix.mark and fix.cost <= max(found[0].cost, 0) + _HOPELESS]
    shown = sorted(likely[: max(MOST_FIXES - len(sure), 4)] + sure, key=lambda fix: fix.cost)
    return Advice(spot, describe(session.checker, spot), shown)


def apply_fix(session: Session, fix: Fix) -> None:
    lineage, answered = session.lineage, session.project.curation.answered
    known(lineage, [fix.spot, *fix.others])
    with session.edit(fix.name) as editor:
        for source, target in fix.cut:
            if (row := Neighbourhood(session, source).linked(source, True).get(target)) is None:
                raise UserError(
                    "The lineage has changed since this fix was offered; choose the warning again."
                )
            part(editor, row)
        for source, target in fix.made:
            join(editor, source, target, replace_parent=False)
        for kept, other in fix.fused:
            outlines.fuse(session, kept, other)
        if fix.split is not None:
            outlines.split(session, fix.split)
        if fix.added_in is not None:
            actions.follow(session, fix.spot, fix.added_in, _inside(session, fix.spot, fix.added_in).tolist())
        if fix.mark:
            actions.mark(session, fix.spot, fix.mark)
        actions.delete_spots(session, fix.deleted)
        if fix.spot in lineage.spots and (fix.made or fix.mark):
            _settle(session, fix)
        editor.curate(answered=answered + 1)


def confirm(session: Session, spot: int) -> None:
    """Say that it is correct as it is."""
    with session.edit("Correct as it is"):
        actions.dismiss(session, spot)


def _settle(session: Session, fix: Fix) -> None:
    """Whoever chose the fix has seen what follows the spot, and need not be asked about that again."""
    session.recheck()
    checker = session.checker
    if checker.flags[fix.spot] and not int(checker.rules.broken[fix.spot]) & ~_SETTLED_BY_A_FIX:
        actions.dismiss(session, fix.spot)


def _relinkings(around: Neighbourhood) -> Iterator[Fix]:
    spot, flags = around.spot, int(around.session.checker.flags[around.spot])
    if is_filler(around.lineage, spot):
        spot = around.parents(spot)[0]
    children = around.children(spot)
    links, cuts = [], []
    if flags & (_STARTS | Kind.MERGE.bit):
        links += around.candidates(spot, forward=False)
        cuts += [(parent, spot) for parent in around.parents(spot)]
    if flags != Kind.APPEARS.bit:
        links += around.candidates(spot, forward=True)
        links += [link for child in children for link in around.candidates(child, forward=False)]
        cuts += [(spot, child) for child in children]
    if flags & Kind.SHORT_CYCLE.bit:
        earlier = int(around.session.checker.rules.previous_division(np.array([around.spot]))[0])
        cuts += [(earlier, child) for child in around.children(earlier)]
    plans = [plan for link in dict.fromkeys(links) for plan in around.making(link)]
    bare_cuts = [Plan(cut=(link,)) for link in cuts]
    whole = {plan.key: plan for plan in [*bare_cuts, *map(around.mended, plans + bare_cuts)][::-1]}
    for plan in whole.values():
        name, text = _in_words(around, spot, plan)
        yield Fix(around.spot, name, text, around.cost(plan), plan.made, plan.cut)


def _in_words(around: Neighbourhood, spot: int, plan: Plan) -> tuple[str, str]:
    """A name for the plan, and what it says of each cell that it changes, this one first."""
    t = around.lineage.spots.t

    def called(other: int) -> str:
        return "this cell" if other == spot else f"spot {other}"

    def clause(source: int) -> tuple[str, str]:
        before, after, who = around.children(source), around.children(source, plan), called(source)
        new = [child for child in after if child not in before]
        if not after:
            return "End track", f"{who} ends in frame {t[source]}"
        if len(after) > 1:
            if len(before) == len(new) == 1:
                return "Make division", f"{who} divides, with {called(new[0])} as the second daughter"
            name = "Change daughters" if len(before) > 1 else "Make division"
            return name, f"{who} divides into {' and '.join(map(called, after))}"
        if len(before) > 1:
            return "Undo division", f"{who} does not divide, and goes on as {called(after[0])}"
        if missed := int(t[after[0]] - t[source] - 1):
            return (
                "Bridge gap",
                f"{who} goes on as {called(after[0])} after {missed} missed frame{'s' * (missed > 1)}",
            )
        return "Re-link" if before else "Continue track", f"{who} goes on as {called(after[0])}"

    sources = [source for source, _ in plan.made + plan.cut]
    sources = sorted(dict.fromkeys(sources), key=lambda source: source != spot)
    names, clauses = zip(*map(clause, sources), strict=True)
    orphans = dict.fromkeys(target for _, target in plan.cut if not around.parents(target, plan))
    text = "; ".join([*clauses, *(f"{called(orphan)} starts a new track" for orphan in orphans)])
    as_many = all(len(around.children(source, plan)) == len(around.children(source)) for source in sources)
    if len(plan.made) == len(plan.cut) == len(sources) == 2 and as_many and not orphans:
        return "Swap", f"Swap: {text}"
    return names[0], text[0].upper() + text[1:]


def _fates(around: Neighbourhood) -> Iterator[Fix]:
    spot, spots, checker = around.spot, around.lineage.spots, around.session.checker
    flags = int(checker.rules.broken[spot])
    at_border = bool(checker.scope.at_border(spots.t[[spot]], spots.position[[spot]])[0])
    if flags & _ENDS and not int(spots.marks[spot]) & ENDINGS:
        lone = 3 * bool(flags & Kind.UNLINKED.bit)
        yield Fix(spot, "Mark as died", "The cell died", 0.5 + lone, mark=Mark.DIED)
        yield Fix(
            spot,
            "Mark as left the view",
            "The cell left the view",
            (0.2 if at_border else 2.5) + lone,
            mark=Mark.LEFT_VIEW,
        )
        if not lone:
            yield Fix(spot, "Mark as shed", "The cell was shed", 2, mark=Mark.SHED)
    if flags & _STARTS and not int(spots.marks[spot]) & STARTINGS:
        cost = (0.2 if at_border else 2.5) + 3 * bool(flags & Kind.UNLINKED.bit)
        yield Fix(spot, "Mark as entered the view", "The cell entered the view", cost, mark=Mark.ENTERED_VIEW)


def _false_tracks(around: Neighbourhood) -> Iterator[Fix]:
    """Short tracks that lead nowhere: the spot's own, or a supposed daughter's."""
    lineage, spot, frames = around.lineage, around.spot, around.session.checker.scope.frames
    children = lineage.children(spot).tolist()
    first = run_from(lineage, spot, forward=False, most=_LONGEST_FALSE_TRACK + 1)[-1]
    for start in [first, *(children if len(children) > 1 else ())]:
        run = run_from(lineage, start, most=_LONGEST_FALSE_TRACK + 1)
        parents = lineage.parents(start)
        rooted = len(parents) and len(lineage.children(parents[:1])) == 1
        if (
            len(run) > _LONGEST_FALSE_TRACK
            or rooted
            or len(lineage.children(run[-1]))
            or len(run) == len(frames)
        ):
            continue
        cost = len(run) - 2.0 + 4 * (lineage.spots.t[run[-1]] == frames.stop - 1) + 2 * (start != first)
        what = "This spot" if start == first else f"The daughter at spot {start}"
        if len(run) == 1:
            yield Fix(spot, "Delete false spot", f"{what} is no nucleus: delete it", cost, deleted=tuple(run))
        else:
            text = f"{what} is no nucleus: delete its track of {len(run)} spots"
            yield Fix(spot, "Delete false track", text, cost, deleted=tuple(run))
    if len(children) == 0 and first != spot and int(around.session.checker.flags[spot]) & _ENDS:
        yield Fix(
            spot, "Delete false spot", "Only this last spot is no nucleus: delete it", 4, deleted=(spot,)
        )


def _fusions(around: Neighbourhood) -> Iterator[Fix]:
    """Two spots that touch, and of which one starts, ends or has just been born, may be one nucleus."""
    project, lineage, spot = around.project, around.lineage, around.spot
    t, flags = int(lineage.spots.t[spot]), int(around.session.checker.flags[spot])
    diameter = 2 * usual_radius(project, t)
    children, parents = lineage.children(spot).tolist(), lineage.parents(spot).tolist()
    pairs = [(children[0], children[1], True)] if len(children) == 2 else []
    pairs += [(parents[0], parents[1], False)] if len(parents) == 2 else []
    if flags & (_STARTS | _ENDS):
        beside = nearest(project, spot, t, lineage.in_frame(t), diameter)[:1]
        pairs += [(other, spot, bool(flags & _STARTS)) for _, other in beside]
    for first, second, forward in pairs:
        runs = [run_from(lineage, end, forward, _LONGEST_FALSE_TRACK + 1) for end in (first, second)]
        runs.sort(key=len, reverse=True)
        fused = tuple(zip(*runs, strict=False))
        if len(fused) > _LONGEST_FALSE_TRACK or any(
            a == b or lineage.spots.t[a] != lineage.spots.t[b] for a, b in fused
        ):
            continue
        away = max(float(separation(project, lineage.spots.position[a], np.array([b]))[0]) for a, b in fused)
        if away <= diameter:
            span = f" in {len(fused)} frames" if len(fused) > 1 else ""
            text = f"Spots {fused[0][0]} and {fused[0][1]} are one nucleus: fuse them{span}"
            cost = 8 * away / diameter - 5 + 0.5 * len(fused) + 3 * (len(runs[0]) == len(runs[1]))
            yield Fix(spot, "Fuse nuclei", text, cost, fused=fused)


def _unseen(around: Neighbourhood) -> Iterator[Fix]:
    """Where a track ends or starts, the nucleus may have been missed, or taken as one with another."""
    session, spot, spots = around.session, around.spot, around.lineage.spots
    flags, t = int(session.checker.flags[spot]), int(spots.t[spot])
    if flags & Kind.MERGE.bit and spots.label[spot]:
        yield Fix(spot, "Split nucleus", "These are two nuclei seen as one: split them", -45, split=spot)
    for bits, frame in ((_ENDS, t + 1), (_STARTS, t - 1)):
        if not flags & bits or not around.project.shape or not 0 <= frame < around.project.shape.t:
            continue
        close = nearest(
            around.project, spot, frame, around.lineage.in_frame(frame), 2 * usual_radius(around.project, t)
        )
        if close and spots.label[host := close[0][1]] and spots.volume_px[host] > 1.2 * spots.volume_px[spot]:
            same = (around.lineage.parents if frame > t else around.lineage.children)(host)
            swollen = len(same) > 0 and spots.volume_px[host] > 1.4 * spots.volume_px[same[0]]
            text = f"In frame {frame} it is seen as one with spot {host}: split them"
            yield Fix(spot, "Split nucleus", text, -2 if swollen else 5, split=host)
        if around.project.source and not (close and close[0][0] < usual_radius(around.project, t)):
            yield Fix(
                spot,
                "Add missed nucleus",
                f"The nucleus was missed in frame {frame}: add it",
                3,
                added_in=frame,
            )


def _inside(session: Session, spot: int, t: int) -> np.ndarray:
    assert session.project.shape is not None
    return expected_position(session.project, spot, t).clip(0, np.subtract(session.project.shape.zyx, 1))
