"""The tree layout, mended edit by edit, against one made from scratch."""

from contextlib import suppress

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from organotrack.errors import UserError
from organotrack.gui.model.forest import Forest
from organotrack.gui.trees.geometry import Branching, Viewport
from organotrack.lineage.graph import Lineage
from organotrack.project.document import Project
from organotrack.session import actions
from organotrack.session.session import Session
from tests.lineages import lineages, named


def planted(lineage):
    session = Session(Project(lineage, frames=range(12)))
    forest = Forest(session.checker.rules)
    session.listeners.append(lambda change: forest.update(session.checker.rules, change.spots))
    return session, forest


def layout(forest):
    spots, branches = forest.lineage.spots.ids(), forest.branches
    tracks = forest.track_of[spots]
    columns = (branches.first, branches.last, branches.low, branches.width, branches.end)
    return [forest.founder(spots).tolist(), *(column[tracks].tolist() for column in columns)]


@settings(max_examples=150)
@given(
    lineages(), st.lists(st.tuples(st.integers(0, 6), st.integers(0, 99), st.integers(0, 99)), max_size=12)
)
def test_after_any_edits_the_layout_is_that_of_a_new_forest(lineage, edits):
    session, forest = planted(lineage)
    for kind, a, b in edits:
        ids = lineage.spots.ids().tolist() or [0]
        a, b = ids[a % len(ids)], ids[b % len(ids)]
        action, *arguments = [
            (actions.link, a, b),
            (actions.link, a, b, False),
            (actions.unlink, a, int(np.append(lineage.children(a), b)[0])),
            (actions.swap, a, b),
            (actions.delete_spots, a),
            (actions.add_spot, b % 6, (0, 5, 5), a if b % 2 else None),
            (Session.undo,),
        ][kind]
        with suppress(UserError):
            action(session, *arguments)
        fresh = Forest(session.checker.rules)
        assert layout(forest) == layout(fresh)
        assert sorted(forest.order) == forest.roots().tolist() and len(forest.order) == len(fresh.order)


def test_a_cut_branch_lies_next_to_its_old_tree():
    session, forest = planted(named("two cells"))
    actions.unlink(session, 0, 2)
    assert forest.branches.first[forest.order].tolist() == [0, 2, 1]


def test_branches_too_dense_to_tell_apart_are_one_block():
    parent = (np.arange(2**12 - 1) - 1) // 2
    t = np.log2(np.arange(len(parent)) + 1).astype(int)
    _, forest = planted(Lineage.from_parents(t, np.zeros((len(t), 3)), parent))
    far = Branching(forest, Viewport(0, 0, 300, 200, 0, 20, 0, 200 / forest.edges[-1]))
    assert len(far.tracks) < 400 and far.height[far.block].sum() > 195
    near = Branching(forest, Viewport(0, 0, 300, 200, 0, 20, 500, 10))
    assert not near.block.any() and 20 <= (~near.divides).sum() <= 22
