"""Protocols: how calls are arranged. Each is a deterministic async function of a problem and an `ask`."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import NamedTuple

from cotscope.params import Graph, Tree
from cotscope.protocols import chunked
from cotscope.protocols.conditions import Condition
from cotscope.protocols.graph import graph_of_thought
from cotscope.protocols.problem import Problem, Reading
from cotscope.protocols.single import chain_of_thought, direct
from cotscope.protocols.tree import tree_of_thought
from cotscope.protocols.vote import vote
from cotscope.replies import Ask


class Procedure(NamedTuple):
    run: Callable[[Problem, Ask], Awaitable[Reading]]
    most_calls: int
    rereads: int = 0
    """How many earlier replies its prompts hold at most, all calls together."""


def procedure(condition: Condition, tree: Tree, graph: Graph) -> Procedure:
    n = condition.n or 1
    turns, breadth = n * (n - 1) // 2, tree.width + tree.votes
    tree_rereads = sum(depth * breadth + tree.votes * tree.width for depth in range(tree.rounds))
    graph_nodes = graph.width * (1 + graph.rounds)
    return {
        "direct": Procedure(direct, 1),
        "cot": Procedure(chain_of_thought, 1),
        "ssq": Procedure(partial(chunked.quarantine, chunks=n), n),
        "summary": Procedure(partial(chunked.summarised, chunks=n), 2 * n, n),
        "oracle": Procedure(partial(chunked.oracle, chunks=n), n),
        "history": Procedure(partial(chunked.history, chunks=n), n, turns),
        "filler": Procedure(partial(chunked.filler, chunks=n), n, turns),
        "foreign": Procedure(partial(chunked.foreign, chunks=n), 2 * n - 1, 2 * turns),
        "vote": Procedure(partial(vote, samples=n), n),
        "tot": Procedure(partial(tree_of_thought, shape=tree), tree.rounds * breadth, tree_rereads),
        "got": Procedure(partial(graph_of_thought, shape=graph), graph_nodes + 1, graph_nodes),
    }[condition.protocol]
