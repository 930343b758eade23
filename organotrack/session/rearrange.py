"""Other ways in which the links around one spot could go, each complete in itself, and what they cost.

A bridge of interpolated spots counts as one link. Costs are the linker's own where it stored any, and
come from the distance elsewhere; an end and a start together cost nothing.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from organotrack.lineage.graph import Origin, State
from organotrack.session.nearby import expected_position, loose_ends, nearest, reach_of, separation
from organotrack.session.session import Session
from organotrack.session.wiring import is_filler

Link = tuple[int, int]

_RIVALS = 3
_PERFECT_LINK = -7.0
_NOT_PROPOSED = 4.0
"""Added to the cost of a link or a division that the linker could have weighed and did not."""
_BY_HAND = -20.0
_IMPOSSIBLE = 40.0


@dataclass(frozen=True)
class Plan:
    made: tuple[Link, ...] = ()
    cut: tuple[Link, ...] = ()

    @property
    def key(self) -> tuple[frozenset[Link], frozenset[Link]]:
        return frozenset(self.made), frozenset(self.cut)


class Neighbourhood:
    """Reads the lineage as it is needed, once. It is out of date after any edit."""

    def __init__(self, session: Session, spot: int) -> None:
        self.session, self.project, self.lineage = session, session.project, session.lineage
        self.spot = spot
        self.reach = reach_of(self.project, int(self.lineage.spots.t[spot]))
        self.linked = cache(self._linked)
        self.stored = cache(self._stored)
        self.mended = cache(self._mended)
        self.cost = cache(self._cost)
        self._is_filler = cache(partial(is_filler, self.lineage))
        self._is_cut = cache(self._has_cut)
        self.link_cost = cache(self._link_cost)
        self._division_cost = cache(self._stored_division)

    def children(self, spot: int, plan: Plan | None = None) -> list[int]:
        if plan is None:
            return list(self.linked(spot, True))
        kept = [child for child in self.linked(spot, True) if (spot, child) not in plan.cut]
        return kept + [target for source, target in plan.made if source == spot]

    def parents(self, spot: int, plan: Plan | None = None) -> list[int]:
        if plan is None:
            return list(self.linked(spot, False))
        kept = [parent for parent in self.linked(spot, False) if (parent, spot) not in plan.cut]
        return kept + [source for source, target in plan.made if target == spot]

    def candidates(self, spot: int, forward: bool) -> list[Link]:
        """Links from the spot, or to it, that are not made: those stored, loose ends, and the nearest spots."""
        t = int(self.lineage.spots.t[spot]) + (1 if forward else -1)
        close = nearest(self.project, spot, t, self.lineage.in_frame(t), 1.5 * self.reach)[:_RIVALS]
        others = [*self.stored(spot, forward), *loose_ends(self.session, spot, forward)[:2]]
        others += [other for _, other in close if not self._is_filler(other)]
        links = [(spot, other) if forward else (other, spot) for other in dict.fromkeys(others)]
        return [link for link in links if link[1] not in self.children(link[0]) and not self._is_cut(link)]

    def making(self, link: Link, plan: Plan | None = None) -> Iterator[Plan]:
        """The ways to make a link: as a further daughter, or in place of a child that its source has."""
        plan, (source, target) = plan or Plan(), link
        robbed = tuple((parent, target) for parent in self.parents(target, plan))
        children = self.children(source, plan)
        if link in plan.cut or target in children or any(old in plan.made for old in robbed):
            return
        if len(children) < 2:
            yield Plan((*plan.made, link), plan.cut + robbed)
        for child in children:
            if (source, child) not in plan.made:
                yield Plan((*plan.made, link), (*plan.cut, *robbed, (source, child)))

    def _mended(self, plan: Plan, depth: int) -> Plan:
        """The plan with the cheapest further links for the spots that it leaves without parent or child."""
        if not depth:
            return plan
        orphans = [target for _, target in plan.cut if not self.parents(target, plan)]
        bereft = [source for source, _ in plan.cut]
        t = self.lineage.spots.t
        links = [(source, orphan) for orphan in orphans for source in self.stored(orphan, False)]
        links += [
            (s, target) for s in bereft if not self.children(s, plan) for target in self.stored(s, True)
        ]
        links += [
            (s, orphan)
            for s in bereft
            for orphan in orphans
            if t[s] < t[orphan] and not self._is_cut((s, orphan))
        ]
        further = [more for link in dict.fromkeys(links) for more in self.making(link, plan)]
        return min([plan, *(self.mended(more, depth - 1) for more in further)], key=self.cost)

    def _cost(self, plan: Plan) -> float:
        """How much less likely the lineage is after the plan, in log odds."""
        total = sum(map(self.link_cost, plan.made)) - sum(map(self.link_cost, plan.cut))
        for source in {source for source, _ in plan.made + plan.cut}:
            total += self._family_cost(source, self.children(source, plan))
            total -= self._family_cost(source, self.children(source))
        for target in {target for _, target in plan.cut}:
            total -= _IMPOSSIBLE * (len(self.parents(target)) > 1 >= len(self.parents(target, plan)))
        return total

    def _family_cost(self, mother: int, children: list[int]) -> float:
        if len(children) < 2:
            return 0
        return _IMPOSSIBLE if len(children) > 2 else self._division_cost(mother, *sorted(children))

    def _stored_division(self, mother: int, first: int, second: int) -> float:
        divisions, links = self.lineage.divisions, self.lineage.links
        made = self.linked(mother, True)
        wanted = {int(links.target[made[child]]) if child in made else child for child in (first, second)}
        for row in divisions.having("mother", mother).tolist():
            if set(divisions.daughters[row].tolist()) == wanted:
                return float(divisions.cost[row])
        return -_PERFECT_LINK / 2 + _NOT_PROPOSED * self._weighed(mother)

    def _linked(self, spot: int, forward: bool) -> dict[int, int]:
        """The spots at the far end of each used link, beyond any bridge, and the row of the link at this end."""
        lineage = self.lineage
        rows, far = (
            (lineage.links_from, lineage.links.target)
            if forward
            else (lineage.links_to, lineage.links.source)
        )
        found = {}
        for row in rows(spot).tolist():
            end = int(far[row])
            while self._is_filler(end):
                end = int(far[rows(end)[0]])
            found[end] = row
        return found

    def _stored(self, spot: int, forward: bool) -> list[int]:
        """The other ends of the likeliest unused links."""
        links = self.lineage.links
        rows = links.having("source" if forward else "target", spot)
        rows = rows[links.state[rows] == State.UNUSED]
        rows = rows[np.argsort(-np.nan_to_num(links.probability[rows]), kind="stable")]
        ends = (links.target if forward else links.source)[rows].tolist()
        return [end for end in ends if not self._is_filler(end)][:_RIVALS]

    def _link_cost(self, link: Link) -> float:
        (source, target), links, t = link, self.lineage.links, self.lineage.spots.t
        used = self.linked(source, True).get(target)
        row = self.lineage.find_link(source, target) if used is None else used
        if used is not None and links.origin[used] == Origin.MANUAL:
            return _BY_HAND
        if row is not None and np.isfinite(links.cost[row]):
            return float(links.cost[row])
        if row is not None and used is None and np.isfinite(chance := float(links.probability[row])):
            return _PERFECT_LINK - float(np.log(max(chance, 1e-6)))
        frames = int(t[target] - t[source])
        away = separation(
            self.project, expected_position(self.project, source, int(t[target])), np.array([target])
        )
        cost = _PERFECT_LINK * (1 - float(away[0] / self.reach) ** 2 / frames**0.5) + 0.5 * (frames - 1)
        return cost + _NOT_PROPOSED * (used is None and self._weighed(source))

    def _weighed(self, spot: int) -> bool:
        return bool(np.isfinite(self.lineage.spots.alone_cost[spot]))

    def _has_cut(self, link: Link) -> bool:
        row = self.lineage.find_link(*link)
        return row is not None and bool(self.lineage.links.state[row] == State.CUT)
