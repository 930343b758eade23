from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ortools.sat.python import cp_model

from organotrack.link import solver
from organotrack.link.belief import beliefs, beliefs_given
from organotrack.link.graph import Graph, both, sibling_pairs
from organotrack.link.solver import solve

NO_PAIRS = np.zeros((0, 2), int), np.zeros(0)


def random_graph(seed, frames=4, width=4, density=0.6):
    """With gaps, droppable spots, and divisions that cost anything from a reward to a penalty."""
    rng = np.random.default_rng(seed)
    t = np.repeat(np.arange(frames), rng.integers(1, width + 1, frames))
    apart = t[None] - t[:, None]
    source, target = np.nonzero(rng.random(apart.shape) < density * (apart == 1) + density / 4 * (apart == 2))
    pairs = sibling_pairs(source, np.arange(len(source)))
    pairs = pairs[rng.random(len(pairs)) < 0.6]
    alone = -rng.exponential(2, len(t)) * (rng.random(len(t)) < 0.5)
    return Graph(
        source,
        target,
        rng.normal(-2, 3, len(source)).round(2),
        pairs,
        rng.normal(1, 4, len(pairs)).round(2),
        alone.round(2),
    )


def is_valid(graph, used):
    children = np.bincount(graph.source[used], minlength=graph.spots)
    divisions = np.bincount(graph.source[graph.pairs[both(used, graph.pairs), 0]], minlength=graph.spots)
    one_parent = np.bincount(graph.target[used]).max(initial=0) <= 1
    return one_parent and (children <= 2).all() and ((children == 2) == (divisions == 1)).all()


def optimum(graph):
    """An integer program written apart from the product's, on another solver."""
    model = cp_model.CpModel()
    link, pair, alone = (
        [model.new_bool_var("") for _ in costs] for costs in (graph.cost, graph.pair_cost, graph.alone_cost)
    )
    for made, (a, b) in zip(pair, graph.pairs, strict=True):
        model.add_min_equality(made, [link[a], link[b]])
    for spot in range(graph.spots):
        arriving, leaving = (
            [link[e] for e in np.flatnonzero(end == spot)] for end in (graph.target, graph.source)
        )
        model.add(sum(arriving) <= 1)
        model.add(sum(leaving) <= 2)
        model.add(
            sum(leaving) <= 1 + sum(pair[p] for p in np.flatnonzero(graph.source[graph.pairs[:, 0]] == spot))
        )
        model.add_max_equality(1 - alone[spot], [0, *arriving, *leaving])
    costs = np.rint(100 * np.r_[graph.cost, graph.pair_cost, graph.alone_cost]).astype(int).tolist()
    model.minimize(sum(cost * chosen for cost, chosen in zip(costs, link + pair + alone, strict=True)))
    exact = cp_model.CpSolver()
    exact.parameters.num_workers = 1
    assert exact.solve(model) == cp_model.OPTIMAL
    return exact.objective_value / 100


def exact_beliefs(graph):
    answers = np.array(
        [used for used in product([False, True], repeat=len(graph.cost)) if is_valid(graph, np.array(used))]
    )
    weights = np.exp([-graph.total(used) for used in answers])
    return weights @ answers / weights.sum()


@settings(max_examples=150)
@given(st.integers(0, 10**6))
def test_the_solver_finds_the_integer_programs_optimum(seed):
    graph = random_graph(seed)
    used = solve(graph)
    assert is_valid(graph, used)
    assert graph.total(used) == pytest.approx(optimum(graph), abs=1e-3)


@pytest.mark.parametrize("seed", range(4))
def test_a_large_tangle_is_repaired_locally_and_stays_near_the_optimum(seed, monkeypatch):
    monkeypatch.setattr(solver, "_EXACT_LINKS", 0)
    graph = random_graph(seed, frames=10, width=14, density=0.2)
    used = solve(graph)
    assert is_valid(graph, used)
    assert graph.total(used) <= 0.98 * optimum(graph)


def test_beliefs_are_exact_on_a_tree():
    graph = Graph(
        np.array([0, 0, 1, 2, 3]),
        np.array([2, 3, 3, 4, 5]),
        np.array([-2.0, -1, -1.5, 0.5, -3]),
        np.zeros((0, 2), int),
        np.zeros(0),
        np.array([0, -1.0, -2, -0.5, 0, -1]),
    )
    assert beliefs(graph).link == pytest.approx(exact_beliefs(graph), abs=1e-4)


def test_beliefs_weigh_a_division():
    graph = Graph(
        np.array([0, 0, 1]),
        np.array([2, 3, 3]),
        np.array([-4.0, -3, -2]),
        np.array([[0, 1]]),
        np.array([1.5]),
        np.zeros(4),
    )
    assert beliefs(graph).link == pytest.approx(exact_beliefs(graph), abs=1e-4)
    assert beliefs_given(graph, np.array([False, False, True]), np.zeros(3, bool)).pair[0] == 0


@pytest.mark.parametrize("margin", [0.1, 0.5, 2, 5])
def test_beliefs_see_a_swap_that_needs_no_start_or_end(margin):
    cost = np.array([-14, -14, -14 + margin / 2, -14 + margin / 2])
    graph = Graph(np.array([0, 1, 0, 1]), np.array([2, 3, 3, 2]), cost, *NO_PAIRS, np.zeros(4))
    assert beliefs(graph).link == pytest.approx(exact_beliefs(graph), abs=0.02)


def test_beliefs_stay_near_the_exact_ones_on_random_graphs():
    graphs = [graph for seed in range(60) if 0 < len((graph := random_graph(seed, 3, 3)).cost) <= 9]
    errors = np.concatenate([beliefs(graph).link - exact_beliefs(graph) for graph in graphs])
    assert len(graphs) > 20
    assert np.abs(errors).mean() < 0.02
