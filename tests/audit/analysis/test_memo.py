"""An answer depends only on its question, whatever was asked before, on random graphs with cycles."""

import random
from threading import Event

import pytest

from audit.analysis.program.memo import Memo, Reads

each_seed = pytest.mark.parametrize("seed", range(40))


def some_graph(chance, size=8):
    return tuple(tuple(chance.sample(range(size), chance.choice([0, 1, 1, 2, 3]))) for _ in range(size))


def unfolded(memo, graph, node):
    """The answer shows where each cycle was cut, so any trace of an earlier question would show too."""
    return memo.ask(node, "again", _unfold, memo, graph, node)


def unfolded_in_steps(memo, graph, node):
    return memo.repeat(node, memo.ask, node, "again", _unfold_in_steps, memo, graph, node)


def _unfold_in_steps(memo, graph, node):
    return node, tuple(unfolded_in_steps(memo, graph, each) for each in graph[node])


def _unfold(memo, graph, node):
    return node, tuple(unfolded(memo, graph, each) for each in graph[node])


def reachable(memo, graph, node):
    return memo.ask(node, frozenset(), _reach, memo, graph, node, improve=_if_larger)


def _reach(memo, graph, node):
    return frozenset({node}).union(*(reachable(memo, graph, each) for each in graph[node]))


def _if_larger(assumed, found):
    return found if found > assumed else None


@each_seed
@pytest.mark.parametrize("question", [unfolded, reachable])
def test_the_order_of_questions_changes_no_answer(seed, question):
    chance = random.Random(seed)
    graph = some_graph(chance)
    alone = {node: question(Memo(Reads(Event())), graph, node) for node in range(len(graph))}
    for _ in range(10):
        memo, order = Memo(Reads(Event())), chance.sample(range(len(graph)), len(graph))
        assert {node: question(memo, graph, node) for node in order} == alone


@each_seed
def test_a_repeated_step_gives_and_reads_what_it_would_if_taken_again(seed):
    chance = random.Random(seed)
    graph, reads = some_graph(chance), [Reads(Event()), Reads(Event())]
    plain, stepped = map(Memo, reads)
    for node in chance.choices(range(len(graph)), k=40):
        assert unfolded_in_steps(stepped, graph, node) == unfolded(plain, graph, node)
    first, second = ([each.answer for each in own.log] for own in reads)
    assert first == second


def distance(memo, graph, node):
    """Each trip round a cycle adds one, up to a ceiling, so a single round is not enough."""
    return memo.ask(node, 0, _further, memo, graph, node, improve=_if_larger)


def _further(memo, graph, node):
    return min(20, max((distance(memo, graph, each) + 1 for each in graph[node]), default=0))


@each_seed
def test_recursion_comes_to_the_least_fixed_point(seed):
    graph = some_graph(random.Random(seed), size=5)
    expected = [0] * len(graph)
    for _ in range(21):
        expected = [min(20, max((expected[each] + 1 for each in targets), default=0)) for targets in graph]
    memo = Memo(Reads(Event()))
    assert [distance(memo, graph, node) for node in range(len(graph))] == expected


def test_cycles_within_cycles_take_few_rounds():
    memo, runs = Memo(Reads(Event())), []

    def ask(node):
        return memo.ask(node, frozenset(), run, node, improve=_if_larger)

    def run(node):
        runs.append(node)
        return frozenset({node}).union(*map(ask, range(min(node + 2, 16))))

    assert ask(0) == frozenset(range(16))
    assert len(runs) < 16**3
